# @package _global_
# A pretrained time-series model: Chronos-Bolt or Chronos-2. It needs the extra chronos.
defaults:
  - /training/adamw@training
  - /encoder/patches@encoder
  - _self_
model:
  estimator: neural
  kind: chronos
  name: chronos-bolt-tiny # or -mini, -small, -base; or chronos-2
  weights: pretrained # or a file, a folder of NAME.safetensors, or none
  stages: 2 # how many of the encoder's layers are kept; null: all
  freeze: 1.0 # share of the kept parameters that is frozen, from the input side, in whole layers
  head: # as for the image backbones
    pooling: cells
    hidden: 128
    dropout: 0.4
    sigmoid: true
    levels: 0
    statistics_share: 0.0
training:
  backbone_rate_share: 0.1
  patience: 4
  refit: true
trainer:
  max_epochs: 6
