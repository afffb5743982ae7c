# How a network learns.
optimizer: adamw # or adadelta
learning_rate: 0.002
backbone_rate_share: 0.5 # of the learning rate, for the backbone's unfrozen blocks
schedule: one_cycle # or constant
weight_decay: 0.05
batch_size: 256 # on small data it shrinks, as far as 16, to give an epoch 20 steps
patience: 3 # stop after this many epochs without a better validation loss
refit: false # then train again, on the validation groups too
augment:
  views: 0 # fixed variations of each window, beside itself
  gain: 0.5 # spread of the logarithm of the factor on each sensor's shaking
  slow_down: 0.3 # a view plays up to this much more slowly
  drop: 0.0 # the chance that a view lacks a channel
  mirror: [] # channels whose sign every other view changes, if the data has them
  in_hand: 0.0 # for phones, the chances that a view is held in a hand,
  other_sensor: 0.0 # comes from a slower and noisier sensor,
  without_gravity: 0.0 # and is linear acceleration
cache: true # compute the frozen part once
cache_memory_gb: 0.5 # a larger cache goes to disk
