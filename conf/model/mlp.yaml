# @package _global_
# Dense layers on the flattened window.
defaults:
  - override /network: scratch
model:
  kind: mlp
  widths: [128, 128]
  dense: 64 # the last hidden layer, whose values are its features
  dropout: 0.2
