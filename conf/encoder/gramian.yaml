# A Gramian angular field of each signal, tiled; drawn by pyts.
kind: gramian
gramian:
  orientation_free: true # where the channels are a phone's, with gravity
  samples: 48 # the window is averaged down to this many; null: all
  planes: true # three signals in a tile, as red, green and blue; false: a grey tile for each
  image_side: null # resize to a square; null: a pixel for each sample
  method: summation # or difference
