# @package _global_
# The network of a trained roadzoo model, model.source, trained further.
defaults:
  - /training/adamw@training
  - _self_
model:
  estimator: finetune
  source: ??? # a model folder, or hf://owner/name
training:
  learning_rate: 0.001
  patience: 4
trainer:
  max_epochs: 8
