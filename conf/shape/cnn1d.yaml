# @package _global_
# Apart from model/cnn1d.yaml, so that a recipe can include it.
model:
  kind: cnn1d
  filters: 48
  kernels: [5, 3, 3, 3] # of each block, for 100 samples; both lists are scaled to the window
  pools: [5, 1, 2, 2]
  pooling: stride # or max
  activation: silu # or tanh
  per_channel: false # true: one set of kernels reads each signal by itself
  dense: 64 # the last hidden layer, whose values are its features
  dropout: 0.1
