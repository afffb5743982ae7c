# @package _global_
task:
  horizon_s: 5.0
  events_per_hour: 0.0192 # the study logged 828 events in almost 43,000 hours
sampler:
  window_s: 10.0
  stride_s: 0.5
  first_end_s: 10.0
  max_gap_s: 0.5
  # These lowered the score on validation vehicles, or repeat another channel.
  exclude:
    [turn_signal, lane_left, lane_right, rear_nearness, rear_range_rate, nearest_range_rate, nearest_offset]
