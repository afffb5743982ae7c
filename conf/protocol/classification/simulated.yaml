# @package _global_
defaults:
  - /sampler/any_signals@sampler
  - _self_
data:
  kind: travellers
  people: 25
  minutes: 1.0
