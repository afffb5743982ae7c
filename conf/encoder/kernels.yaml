# The extreme responses of random kernels to the window, scaled by its own size; as features.
kind: kernels
kernels:
  count: 256 # for each dilation
  dilations: [1, 2, 4, 7]
  high_pass_hz: 2.0 # 0: none
  orientation_free: true # where the channels are a phone's, with gravity
