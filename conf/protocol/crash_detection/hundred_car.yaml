# @package _global_
task:
  short_events: ignore
  copies: null # 1 with data.ordinary, else none: the network's views drop channels too
sampler:
  window_s: 10.0
  stride_s: 1.2
  train_stride_s: 0.4
  first_end_s: 10.0
  max_gap_s: 0.5
  channels: [pedal, speed, yaw_rate, lateral_acceleration, longitudinal_acceleration, brake]
  sensor_sets:
    - [speed, longitudinal_acceleration, lateral_acceleration]
