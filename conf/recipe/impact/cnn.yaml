# @package _global_
encoder:
  bands:
    height: 48
    width: 50
