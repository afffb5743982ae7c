# @package _global_
data:
  other_columns: true
  channels_may_differ: true
sampler:
  window_s: 10.0
  stride_s: 1.2
  train_stride_s: 0.4
  first_end_s: ${sampler.window_s}
  max_gap_s: 2.0
  resample: average
  rate_hz: 10.0
  sensor_sets:
    - [speed, longitudinal_acceleration, lateral_acceleration]
