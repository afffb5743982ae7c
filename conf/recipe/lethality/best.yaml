# @package _global_
defaults:
  - /classifier/boosting@model
  - /recipe/lethality/boosting
  - _self_
model:
  estimator: tabular
