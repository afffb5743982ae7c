# @package _global_
defaults:
  - /protocol/classification/recordings
