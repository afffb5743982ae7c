# @package _global_
encoder:
  patches:
    samples: 64
model:
  head:
    pooling: latest
    statistics_share: 0.3
trainer:
  max_epochs: 3
