# @package _global_
# What every network from random weights needs on this task.
training:
  learning_rate: 0.004
  augment:
    views: 1
    gain: 0.2
    slow_down: 0.0
    mirror: [yaw_rate, lateral_acceleration, steering_angle]
trainer:
  max_epochs: 3
