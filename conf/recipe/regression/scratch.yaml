# @package _global_
defaults:
  - /recipe/classification/scratch
