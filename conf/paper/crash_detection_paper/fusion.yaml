# @package _global_
defaults:
  - /paper/crash_detection_paper/cnn1d
