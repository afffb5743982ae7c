# A recurrence plot of each signal, tiled.
kind: recurrence
recurrence:
  orientation_free: principal # or true or false; where the channels are a phone's, with gravity
  last_s: null # draw only so much of the window's end; null: all
  samples: 32 # the window is averaged down to this many; null: all
  planes: true # three signals in a tile, as red, green and blue; false: a grey tile for each
  image_side: null # resize to a square; null: a pixel for each sample
  delay: 1 # in samples; or auto
  dimension: 1 # or auto
  threshold: null # null: log distances; a distance in mean deviations, or auto: binary plots
