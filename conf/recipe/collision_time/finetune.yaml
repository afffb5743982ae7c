# @package _global_
sampler:
  exclude: [] # the starting model brings its channels
