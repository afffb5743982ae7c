# @package _global_
# A network from random weights.
defaults:
  - /training/adamw@training
  - /encoder/signals@encoder
  - _self_
model:
  estimator: neural
training:
  learning_rate: 0.003
  patience: 4
trainer:
  max_epochs: 8
