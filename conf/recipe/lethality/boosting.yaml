# @package _global_
encoder:
  columns:
    one_hot: 20
    rates: true
model:
  trees: 1000
  leaves: 16
  learning_rate: 0.04
  feature_share: 0.4
  l2: 20.0
  random_cuts: true
  refit: ${roadzoo.not:${sampler.smote}} # real rows would shift the rate among resampled ones
