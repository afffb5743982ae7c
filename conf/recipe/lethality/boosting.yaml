# @package _global_
encoder:
  columns:
    one_hot: 20
    rates: true
model:
  trees: 1500
  leaves: 8
  feature_share: 0.4
  # The best cuts overfit the many sparse counts of linked tables. Random ones need less restraint.
  random_cuts: ${roadzoo.if_linked:true,false}
  learning_rate: ${roadzoo.if_linked:0.04,0.025}
  min_leaf: ${roadzoo.if_linked:20,60}
  l2: ${roadzoo.if_linked:3.0,20.0}
  refit: ${roadzoo.not:${sampler.smote}} # real rows would shift the rate among resampled ones
