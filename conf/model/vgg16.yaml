# @package _global_
# VGG-16, 5 stages.
defaults:
  - override /network: backbone
model:
  name: vgg16.tv_in1k
