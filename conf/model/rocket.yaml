# Random dilated kernels, into a ridge.
defaults:
  - /encoder/rocket@_global_.encoder
  - /classifier/ridge@_here_
  - _self_
estimator: tabular
