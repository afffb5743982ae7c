# @package _global_
# What every image backbone needs on this task.
defaults:
  - /encoder/bands@encoder
