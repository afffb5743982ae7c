# @package _global_
# A dense autoencoder, trained without labels, whose code feeds a classifier.
defaults:
  - override /network: scratch
  - override /classifier: forest
model:
  kind: autoencoder
  widths: [256, 128, 64] # down to the code; the decoder mirrors them
