# Whether and when a vehicle will collide, as one regression.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: collision_time
horizon_s: ??? # urgency rises from 0 to 1 over this time before a collision
target: urgency # or elapsed, the paper's form, where some recordings have no collision
allow: [] # channels that may all but give the label away
