# @package _global_
# What every network from random weights needs on this task.
training:
  batch_size: 64
  patience: 10
  refit: true
trainer:
  max_epochs: 20
