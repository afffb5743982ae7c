# @package _global_
defaults:
  - /encoder/kernels@encoder
  - _self_
model:
  c: [30.0] # one validation group is too few to choose by
  gamma: [0.2]
  refit: true
