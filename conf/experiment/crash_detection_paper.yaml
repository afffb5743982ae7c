# @package _global_
# The crash-detection paper's best: its CNN's features and three handcrafted ones, into an RBF SVM.
defaults:
  - override /task: crash_detection
  - override /model: fusion
  - override /classifier: svm
task:
  crashes_only: true
sampler:
  window_s: ${task.span_s}
  train_stride_s: null
  sensor_sets: null
  channels: [pedal, speed, yaw_rate, longitudinal_acceleration] # yaw rate stands in for steering
encoder:
  signals:
    scaling: min_max
training:
  optimizer: adadelta
  learning_rate: 1.0
  schedule: constant
  weight_decay: 0.0
  batch_size: 100
  patience: 50
  augment:
    views: 0
trainer:
  max_epochs: 50
