# @package _global_
# A trained model, model.source, adapted as far as validation shows to pay.
defaults:
  - /training/adamw@training
  - _self_
model:
  estimator: finetune
  source: ??? # a ready model, a model folder, or hf://owner/name
  moves: [none, threshold, head, blocks] # those that validation may choose
  head_pulls: [0.1, 0.01, 0.001, 0.0001] # how strongly the head's correction is held at zero
  block_pulls: [0.5, 0.0] # the share of the way back to the starting weights
training: # for blocks
  learning_rate: 0.001
  patience: 4
trainer:
  max_epochs: 8
