# @package _global_
# What a network needs to serve any phone: it reads no gyroscope, and learns from views of each
# window as other phones would log it.
sampler:
  window_s: 4.0
  shortest_s: 1.0
  channels: [acc_x, acc_y, acc_z]
  any_phone: true
  most_train_windows: 24000
stack:
  windows: 4
  geometric: true
training:
  learning_rate: 0.004
  weight_decay: 0.05
  batch_size: 512
  refit: true
  augment:
    gain: 0.3
    slow_down: 0.15
    in_hand: 0.4
    other_sensor: 0.35
    without_gravity: 0.25
trainer:
  max_epochs: 3
