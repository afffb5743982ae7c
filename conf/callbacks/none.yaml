# @package _global_
# No callback of your own. Add one with +callbacks.NAME._target_=CLASS, and its arguments beside that.
callbacks: {}
