# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/bands@encoder
  - _self_
encoder:
  bands:
    height: 144
model:
  head:
    levels: 5
