# Gradient boosting on window statistics.
defaults:
  - /encoder/statistics@_global_.encoder
  - _self_
estimator: boosting
trees: 400 # at most: validation groups decide
leaves: 15
learning_rate: 0.05
feature_share: 0.2
min_leaf: 60
