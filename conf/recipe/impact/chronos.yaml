# @package _global_
training:
  batch_size: 64
  patience: 10
  augment:
    views: 3
    slow_down: 0.1
trainer:
  max_epochs: 10
