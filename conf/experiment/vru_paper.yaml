# @package _global_
# The VRU paper's: binary plots of the raw axes, a whole network fine-tuned, a forest over 7.
defaults:
  - override /task: vru
  - override /model: alexnet
  - override /stack: forest
sampler:
  exclude: []
model:
  stages: null
  freeze: 0.0
  head:
    pooling: cells
    hidden: 0
    dropout: 0.5
encoder:
  recurrence:
    orientation_free: false
    samples: null
    planes: false
    image_side: ${roadzoo.input_side:${model.name}}
    delay: auto
    dimension: auto
    threshold: auto
training:
  learning_rate: 0.0003
  backbone_rate_share: 0.3
  weight_decay: 0.01
  batch_size: 64
  patience: 2
  refit: false
  augment:
    views: 0
trainer:
  max_epochs: 4
