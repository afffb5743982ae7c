# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/bands@encoder
  - _self_
encoder:
  bands:
    height: 48
    width: 50
model:
  head:
    pooling: cells
    statistics_share: 0.0
training:
  batch_size: 64
  augment:
    views: 3
    slow_down: 0.1
