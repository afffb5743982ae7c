# A frame around each peak of the horizontal acceleration.
kind: impacts
before_s: 0.2 # of the frame; the strongest peak is often not the first
after_s: 0.3
quiet_s: 1.0 # a peak is stronger than anything so long before it, so ringing is no new impact
rest_s: 1.0 # the mean over this time is taken off, and gravity with it
low_pass_hz: null # a causal Butterworth filter of second order
threshold_m_s2: auto # or a number
noise_factor: 6.0 # auto is this many standard deviations of the noise in the training recordings
max_gap_s: 0.25
resample: interpolate
rate_hz: 100.0
min_rate_hz: 20.0
gravity: false # acceleration may come with or without
channels: null # null: all
exclude: [rot_x, rot_y, rot_z]
