# @package _global_
defaults:
  - /protocol/vru/recordings
  - _self_
sampler:
  channels: [acc_x, acc_y, acc_z] # most exports have no gyroscope
