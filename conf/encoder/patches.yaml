# Each signal standardised and cut into patches of 16 samples, for Chronos.
kind: patches
patches:
  samples: null # only the latest samples; null: all
  stretch: 1 # interpolate so many samples for each, so that a patch holds finer detail
  orientation_free: true # where the channels are a phone's, with gravity
