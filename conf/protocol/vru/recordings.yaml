# @package _global_
sampler:
  window_s: 1.0
  stride_s: 1.0
  max_gap_s: 0.25
  resample: interpolate
  rate_hz: 100.0
  min_rate_hz: 15.0
  gravity: true
  # The rotation vector says how the phone is held, and many exports lack it.
  exclude: [rot_x, rot_y, rot_z]
