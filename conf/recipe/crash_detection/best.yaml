# @package _global_
defaults:
  - /network/scratch
  - /recipe/crash_detection/scratch
  - /shape/cnn1d
  - /stack/ensemble@stack
  - _self_
training:
  refit: true
