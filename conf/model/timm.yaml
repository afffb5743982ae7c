# @package _global_
# Any timm network, by model.name.
defaults:
  - override /network: backbone
