# @package _global_
# The early stages of an ImageNet network, on an image of the window.
defaults:
  - /training/adamw@training
  - _self_
model:
  estimator: neural
  kind: backbone
  name: ???
  weights: imagenet # or a file, a folder of NAME.safetensors, or none
  stages: 2 # how many stages are kept; null: the whole network
  blocks: null # of those stages, keep only this many blocks, the stem being one; null: all
  freeze: 0.75 # share of the kept parameters that is frozen, from the input side, in whole blocks
  head:
    pooling: latest # each row's last column; or cells, by band or tile; or average; or none
    hidden: 128 # 0: a single linear layer
    dropout: 0.4
    sigmoid: true # for a regression
    levels: 0 # with the sigmoid: learn so many parts of the range by cross-entropy; 0: squared error
    statistics_share: 0.6 # weight of a second head that reads window statistics; 0: none
