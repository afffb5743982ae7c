# @package _global_
# An LSTM that reads the window both ways.
defaults:
  - override /network: scratch
model:
  kind: recurrent
  cell: lstm
  bidirectional: true
  width: 64
  layers: 1
  steps: 25 # at most; a longer window is read several samples a step
  dense: 64 # the last hidden layer, whose values are its features
  dropout: 0.2
