# @package _global_
# Any timm EfficientNet, by model.name.
defaults:
  - /training: adamw
  - _self_
model:
  estimator: neural
  kind: backbone
  name: ???
  weights: imagenet # or a file, or none
  stages: 2 # how many stages are kept; null: the whole network
  freeze: 0.75 # share of the kept parameters that is frozen, from the input side, in whole blocks
  head:
    pooling: latest # latest: the last column of each row; average: one mean over the image
    hidden: 128 # 0: a single linear layer
    dropout: 0.4
    sigmoid: true
    statistics_share: 0.6 # weight of a second head that reads window statistics; 0: none
