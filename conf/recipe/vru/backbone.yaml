# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/recurrence@encoder
  - /stack/mean@stack
  - _self_
model:
  freeze: 1.0
  head:
    pooling: cells
    dropout: 0.3
    statistics_share: 0.0
training:
  learning_rate: 0.005
  weight_decay: 0.1
  patience: 4
  refit: true
  augment:
    views: 2
trainer:
  max_epochs: 4
