# @package _global_
# Nearest neighbours by dynamic time warping.
defaults:
  - /encoder/signals@encoder
  - _self_
model:
  estimator: neighbours
  neighbours: 3 # of each class
  band: 12 # how many samples a path may stray from the diagonal; null: any number
  max_rows: 1200 # training frames that are kept
  refit: true # keep the validation groups' frames too
encoder:
  signals:
    scaling: rms
