# @package _global_
defaults:
  - /recipe/classification/backbone
