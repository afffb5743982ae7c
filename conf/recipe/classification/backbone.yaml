# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/bands@encoder
  - _self_
encoder:
  bands:
    height: 48
    width: 96
    whole: true
model:
  head:
    pooling: cells
    statistics_share: 0.0
training:
  batch_size: 64
  patience: 10
  refit: true
trainer:
  max_epochs: 10
