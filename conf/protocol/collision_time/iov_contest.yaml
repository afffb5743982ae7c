# @package _global_
task:
  horizon_s: 60.0
sampler:
  window_s: 60.0
  stride_s: 10.0
  max_gap_s: 10.0
  # The odometer names the vehicle, and published copies of the data often lack both.
  exclude: [torque, odometer]
