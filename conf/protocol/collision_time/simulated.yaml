# @package _global_
defaults:
  - /protocol/collision_time/iov_contest
  - _self_
data:
  kind: fleet
  vehicles: 300
  minutes: 12
