# @package _global_
defaults:
  - /network/backbone
  - /recipe/vru/backbone
  - _self_
model:
  name: resnet18.tv_in1k
  stages: 1
  blocks: 2
stack:
  geometric: true
