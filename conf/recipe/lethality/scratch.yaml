# @package _global_
defaults:
  - /encoder/columns@encoder
  - _self_
training:
  learning_rate: 0.002
trainer:
  max_epochs: 5
