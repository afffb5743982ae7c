# @package _global_
# VGG-19, 5 stages.
defaults:
  - override /network: backbone
model:
  name: vgg19.tv_in1k
