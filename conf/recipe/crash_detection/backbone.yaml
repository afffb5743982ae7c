# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/bands@encoder
  - _self_
encoder:
  bands:
    height: 32
    width: 64
model:
  head:
    statistics_share: 0.3
trainer:
  max_epochs: 3
