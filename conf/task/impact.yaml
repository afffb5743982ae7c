# Where a parked vehicle was hit, and from which direction.
defaults:
  - /sampler/impacts@_global_.sampler
  - _self_
kind: impact
calm: [calm, none, noise, background] # labels that mean no impact
unknown_slack: 0.4 # lower calls more frames unknown; null: none
allow: [] # channels that may all but give the label away
