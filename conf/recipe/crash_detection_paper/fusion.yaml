# @package _global_
defaults:
  - /recipe/crash_detection_paper/cnn1d
