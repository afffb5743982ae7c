# @package _global_
# The CNN of the paper's Table 3.
model:
  filters: 50
  kernels: [5, 4, 3]
  pools: [2, 3, 4]
  pooling: max
  activation: tanh
  per_channel: true
  dense: 1000
  dropout: 0.0
