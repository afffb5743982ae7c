# @package _global_
encoder:
  patches:
    samples: 32
model:
  head:
    pooling: latest
    levels: 5
    statistics_share: 0.6
trainer:
  max_epochs: 4
