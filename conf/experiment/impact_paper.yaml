# @package _global_
# The impact paper's best: filtered signals, median templates, and the rotation channel.
defaults:
  - override /task: impact
  - override /model: templates
task:
  unknown_slack: null
sampler:
  before_s: 0.05
  after_s: 0.45
  low_pass_hz: 20.0
  threshold_m_s2: 1.0
