# @package _global_
# Convolutions along time.
defaults:
  - /shape/cnn1d
  - override /network: scratch
