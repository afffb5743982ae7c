# @package _global_
encoder:
  columns:
    one_hot: 20
    rates: true
model:
  trees: 1500
  leaves: 8
  learning_rate: 0.025
  feature_share: 0.4
  l2: 20.0
  random_cuts: ${roadzoo.any:${oc.select:data.key,null}} # best cuts overfit many sparse counts
  refit: ${roadzoo.not:${sampler.smote}} # real rows would shift the rate among resampled ones
