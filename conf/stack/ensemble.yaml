# The mean of the scores that the model and others give to one window.
defaults:
  - mean
  - _self_
windows: 1
others: [boosting]
