# @package _global_
# What every model but a network needs on this task.
defaults:
  - /encoder/columns@encoder
