# Statistics of each signal, as features.
kind: statistics
statistics:
  orientation_free: true # where the channels are a phone's, with gravity
