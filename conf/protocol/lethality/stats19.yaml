# @package _global_
split:
  test_from: null # a date: test on the accidents from then on, instead of on a fold
