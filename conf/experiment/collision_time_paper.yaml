# @package _global_
# The collision paper as published: the whole EfficientNet-B4, half frozen, into one linear layer.
defaults:
  - override /task: collision_time
  - override /model: efficientnet_b4
task:
  target: elapsed
model:
  stages: null
  freeze: 0.5
  head:
    pooling: average
    hidden: 0
    dropout: 0.0
    sigmoid: false
    levels: 0
    statistics_share: 0.0
encoder:
  bands:
    height: 72
    width: 64
training:
  learning_rate: 0.0003
  backbone_rate_share: 1.0
  schedule: constant
  weight_decay: 0.01
  batch_size: 128
trainer:
  max_epochs: 10
