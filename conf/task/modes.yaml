# How a phone's owner travels: still, walk, run, bike or vehicle.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: modes
labels: # each mode, and the other labels that mean it; any further label is refused
  still: [sit, sitting, stand, standing, rest, resting]
  walk: [walking, stairs, upstairs, downstairs]
  run: [running, jog, jogging]
  bike: [bicycle, biking, cycling]
  vehicle: [car, bus, tram, metro, subway, train, driving]
vulnerable: [walk, run, bike] # the modes of a vulnerable road user
change_cost: 25.0 # in the diary, the evidence (nats) that a change of mode needs
allow: [] # channels that may all but give the label away
