# @package _global_
defaults:
  - /recipe/classification/best
