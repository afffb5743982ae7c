# @package _global_
defaults:
  - /protocol/classification/simulated
  - _self_
data:
  label: cadence
