# @package _global_
defaults:
  - /model/efficientnet_b4@model
  - /recipe/collision_time/efficientnet_b4
