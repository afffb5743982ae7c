# @package _global_
# EfficientNet-B0, 7 stages.
defaults:
  - override /network: backbone
model:
  name: efficientnet_b0.ra_in1k
