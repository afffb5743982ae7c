# A number for each recording or stretch, on any signals.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: regression
allow: [] # channels that may all but give the label away
