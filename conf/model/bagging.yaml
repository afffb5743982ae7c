# @package _global_
# Bagged entropy trees.
defaults:
  - /classifier/forest@model
  - _self_
model:
  estimator: tabular
  trees: [100]
  min_leaf: [2, 10] # stands in for the pruning of J48
  feature_share: 1.0
  criterion: entropy
  max_rows: 20000
