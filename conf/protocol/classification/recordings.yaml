# @package _global_
defaults:
  - /sampler/any_signals@sampler
  - _self_
data:
  other_columns: true
