# @package _global_
data:
  kind: drives
  vehicles: 50
  minutes: 0.75
sampler:
  window_s: 10.0
  stride_s: 1.2
  train_stride_s: 0.4
  first_end_s: ${sampler.window_s}
  max_gap_s: 2.0
  resample: average
  rate_hz: 10.0
