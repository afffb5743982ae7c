# @package _global_
task:
  horizon_s: 5.0
data:
  other_columns: true
  channels_may_differ: true
sampler:
  window_s: 10.0
  stride_s: 0.5
  first_end_s: ${sampler.window_s}
  max_gap_s: 2.0
  resample: average
  rate_hz: 10.0
  sensor_sets:
    - [speed, longitudinal_acceleration, lead_range, lead_range_rate]
