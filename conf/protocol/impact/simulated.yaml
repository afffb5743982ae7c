# @package _global_
data:
  kind: pushes
  vehicles: 25
  pushes: 6
