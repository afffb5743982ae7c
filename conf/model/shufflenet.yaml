# @package _global_
# ShuffleNet V2, from torchvision, 3 stages.
defaults:
  - override /network: backbone
model:
  name: shufflenet_v2_x1_0
