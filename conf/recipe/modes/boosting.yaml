# @package _global_
defaults:
  - /recipe/vru/boosting
