# @package _global_
encoder:
  columns:
    bins: 12
