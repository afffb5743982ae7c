# A band of rows for each signal, with time across.
kind: bands
bands:
  height: 152 # pixels; at least one for each signal
  width: 16 # pixels: the latest samples, stretched if the window has fewer
  whole: false # true: a longer window is averaged down to the width
  orientation_free: true # where the channels are a phone's, with gravity
  one_hot: true # the three codes of a categorical signal
  collision_share: true
  collision_frequency: true
