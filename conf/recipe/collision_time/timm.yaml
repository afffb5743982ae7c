# @package _global_
defaults:
  - /encoder: bands
