# @package _global_
defaults:
  - /protocol/modes/recordings
  - _self_
data:
  kind: travellers
  people: 25
  minutes: 1.0
  still: true
