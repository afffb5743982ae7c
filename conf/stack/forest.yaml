# A random forest over the probabilities of consecutive windows.
defaults:
  - mean
  - _self_
kind: forest
