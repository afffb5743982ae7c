# @package _global_
defaults:
  - /encoder/scales@encoder
  - _self_
model:
  trees: 600
  leaves: 12
  feature_share: 0.1
  min_leaf: 180
  l2: 60.0
  refit: true
