# @package _global_
# What every network from random weights needs on this task.
defaults:
  - /stack/mean@stack
