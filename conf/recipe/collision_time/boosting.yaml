# @package _global_
model:
  refit: true
