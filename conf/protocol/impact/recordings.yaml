# @package _global_
# The sampler's own settings serve.
