# Gradient boosting on window statistics.
defaults:
  - /encoder/statistics@_global_.encoder
  - /classifier/boosting@_here_
  - _self_
estimator: tabular
