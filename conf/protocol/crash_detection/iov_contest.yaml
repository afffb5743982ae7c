# @package _global_
task:
  span_s: 60.0
sampler:
  window_s: 60.0
  stride_s: 4.0
  train_stride_s: 12.0
  max_gap_s: 10.0
  # The odometer names the vehicle, and published copies of the data often lack both.
  exclude: [torque, odometer]
