# @package _global_
defaults:
  - /encoder/rocket@encoder
  - /classifier/ridge@model
  - _self_
model:
  estimator: tabular
