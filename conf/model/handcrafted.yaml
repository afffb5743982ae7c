# @package _global_
# The crash-detection paper's 18 features of each signal, thinned, into a classifier.
defaults:
  - /encoder/handcrafted@encoder
  - _self_
  - override /classifier: forest
model:
  estimator: encoded
features:
  keep: 36
