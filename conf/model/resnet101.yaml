# @package _global_
# ResNet-101, 4 stages.
defaults:
  - override /network: backbone
model:
  name: resnet101.a1h_in1k
