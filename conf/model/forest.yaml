# A random forest on window statistics.
defaults:
  - /encoder/statistics@_global_.encoder
  - /classifier/forest@_here_
  - _self_
estimator: tabular
