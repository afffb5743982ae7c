# The risk that an accident in police records was fatal.
defaults:
  - /sampler/rows@_global_.sampler
  - _self_
kind: lethality
allow: [] # inputs that may all but give the outcome away
