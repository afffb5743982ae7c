# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/bands@encoder
  - _self_
model:
  head:
    pooling: cells
    statistics_share: 0.0
training:
  batch_size: 64
  refit: true
trainer:
  max_epochs: 10
