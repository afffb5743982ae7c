# @package _global_
# ResNet-50, 4 stages.
defaults:
  - override /network: backbone
model:
  name: resnet50.a1_in1k
