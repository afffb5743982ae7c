# Whether and when a vehicle will collide, as one regression.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: collision_time
horizon_s: ??? # urgency rises from 0 to 1 over this time before a collision
target: urgency # or elapsed, the paper's form, where some recordings have no collision
events_per_hour: null # the real rate; null: that of the data or, for clips, of 100-Car
calm: [calm, normal, none, no_crash, false_alarm] # labels of events that are no collision
alarms_per_hour: null # false ones, on data.ordinary; null: 1, or fewer if macro F1 is best so
copies: 1.0 # for each training window, so many from copies with other sensors, smoothing and noise
negatives: 0.3 # the same of data.ordinary, a third of whose groups are then learned from
allow: [] # channels that may all but give the label away
