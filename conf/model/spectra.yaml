# @package _global_
# Dense layers on the spectra of 4 s of acceleration, trained for any phone.
defaults:
  - mlp
  - _self_
model:
  dropout: 0.2
