# @package _global_
encoder:
  bands:
    height: 24
    width: 64
