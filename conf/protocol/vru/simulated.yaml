# @package _global_
defaults:
  - /protocol/vru/recordings
  - _self_
data:
  kind: travellers
  people: 25
  minutes: 1.0
