# @package _global_
defaults:
  - /recipe/collision_time/timm
