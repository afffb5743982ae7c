# The crash-detection paper's 18 features of each signal.
kind: handcrafted
handcrafted:
  orientation_free: true # where the channels are a phone's, with gravity
