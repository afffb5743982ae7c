# @package _global_
# SqueezeNet 1.1, from torchvision, 4 stages.
defaults:
  - override /network: backbone
model:
  name: squeezenet1_1
