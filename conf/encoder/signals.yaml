# The scaled signals, for networks that read a sequence.
kind: signals
signals:
  scaling: planes # each signal's level, less its median, and change; or min_max; or rms
  samples: null # only the latest samples; null: all
  orientation_free: true # where the channels are a phone's, with gravity
  one_hot: true # the three codes of a categorical signal
  collision_share: false
  collision_frequency: false
