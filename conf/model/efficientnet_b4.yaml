# EfficientNet-B4: its early stages, with the last block of them fine-tuned.
defaults:
  - timm
  - _self_
name: efficientnet_b4.ra2_in1k
