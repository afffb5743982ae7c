# @package _global_
defaults:
  - /classifier/svm@model
  - /recipe/impact/svm
  - _self_
model:
  estimator: tabular
