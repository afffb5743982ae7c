# @package _global_
# EfficientNet-B4, 7 stages.
defaults:
  - override /network: backbone
model:
  name: efficientnet_b4.ra2_in1k
