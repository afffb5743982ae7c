# @package _global_
defaults:
  - /recipe/vru/scratch
