# Statistics of each signal over several spans of the window, as features.
kind: scales
scales:
  orientation_free: true # where the channels are a phone's, with gravity
  exact: true # sums in float64, so that trees decide alike on every processor and in ONNX
