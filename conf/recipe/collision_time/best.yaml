# @package _global_
defaults:
  - /network/backbone
  - /recipe/collision_time/backbone
  - _self_
model:
  name: efficientnet_b4.ra2_in1k
