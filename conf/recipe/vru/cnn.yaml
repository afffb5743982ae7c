# @package _global_
defaults:
  - /encoder/recurrence@encoder
