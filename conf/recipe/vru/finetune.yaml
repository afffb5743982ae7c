# @package _global_
defaults:
  - /stack/mean@stack
