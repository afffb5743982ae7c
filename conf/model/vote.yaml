# @package _global_
# The lethality paper's soft vote of an SVM with bagged trees.
defaults:
  - /classifier/svm@model
  - /stack/ensemble@stack
  - _self_
model:
  estimator: tabular
stack:
  others: [bagging]
