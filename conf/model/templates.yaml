# @package _global_
# The impact paper's templates, compared by dynamic time warping.
defaults:
  - /encoder/signals@encoder
  - _self_
model:
  estimator: templates
  method: median # or mean, of each class's most typical frames; or best: those frames themselves
  count: 10
  prune: true # first set aside the outliers that k-means finds
  channels: [acc_x, acc_y]
  rotation: true
  rotation_channel: gyro_z
  refit: false # choose among the validation groups' frames too
encoder:
  signals:
    scaling: min_max # the ratio rule cancels each channel's scale
