# @package _global_
# A small convolutional network on the window's image.
defaults:
  - /encoder/bands@encoder
  - _self_
  - override /network: scratch
model:
  kind: cnn
  filters: [16, 32, 32]
  dense: 64 # the last hidden layer, whose values are its features
  dropout: 0.2
