# @package _global_
encoder:
  patches:
    stretch: 2
model:
  stages: 1
  head:
    pooling: none # the order of the patches tells where a push came from
training:
  batch_size: 64
  patience: 10
trainer:
  max_epochs: 10
