# @package _global_
# The model is no network.
