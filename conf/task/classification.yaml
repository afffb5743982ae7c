# Any labels, on recordings of any signals.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: classification
allow: [] # channels that may all but give the label away
