# @package _global_
# What every network from random weights needs on this task.
encoder:
  signals:
    samples: 25 # nearly all that can be foreseen lies in the latest samples
trainer:
  max_epochs: 5
