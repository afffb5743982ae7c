# @package _global_
# AlexNet, from torchvision, 3 stages.
defaults:
  - override /network: backbone
model:
  name: alexnet
