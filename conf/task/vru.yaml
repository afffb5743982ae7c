# Whether a phone's owner is a vulnerable road user.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: vru
vulnerable: [walk, run, bike] # a label in neither list is refused
not_vulnerable: [car, bus, train, metro, tram, vehicle, still]
classes: binary # or modes: the labels themselves
change_cost: 25.0 # in the diary, the evidence (nats) that a change needs
allow: [] # channels that may all but give the label away
