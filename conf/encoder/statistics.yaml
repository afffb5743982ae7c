# Statistics of each signal, as features.
kind: statistics
statistics:
  orientation_free: true # where the channels are a phone's, with gravity
  exact: true # sums in float64, so that trees decide alike on every processor and in ONNX
