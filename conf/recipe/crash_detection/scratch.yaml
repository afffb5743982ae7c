# @package _global_
# What every network from random weights needs on this task.
training:
  learning_rate: 0.004
  augment:
    views: 3
    gain: 0.2
    slow_down: 0.0
    drop: 0.1
    mirror: [yaw_rate, lateral_acceleration, steering_angle]
trainer:
  max_epochs: 2
