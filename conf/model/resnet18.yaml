# @package _global_
# ResNet-18, 4 stages.
defaults:
  - override /network: backbone
model:
  name: resnet18.tv_in1k
