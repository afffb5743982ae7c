# @package _global_
# The features of cnn1d and the three best handcrafted ones, into a classifier.
defaults:
  - cnn1d
  - _self_
  - override /classifier: svm
features:
  others: [handcrafted]
  keep: 3
