# @package _global_
# A small transformer encoder.
defaults:
  - override /network: scratch
model:
  kind: self_attention
  width: 48
  layers: 1
  heads: 2
  steps: 25 # at most; a longer window is read several samples a step
  dense: 64 # the last hidden layer, whose values are its features
  dropout: 0.2
