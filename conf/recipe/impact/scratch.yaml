# @package _global_
# What every network from random weights needs on this task.
encoder:
  signals:
    scaling: rms
training:
  batch_size: 64
  patience: ${trainer.max_epochs}
  augment:
    views: 7
    gain: 0.2
    slow_down: 0.1
trainer:
  max_epochs: 5
