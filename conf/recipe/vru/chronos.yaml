# @package _global_
defaults:
  - /stack/mean@stack
  - _self_
trainer:
  max_epochs: 4
