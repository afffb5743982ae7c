# A table's row as features.
kind: columns
columns:
  one_hot: 32 # the commonest categories of each column get a feature of their own
  bins: 0 # above 0, each number becomes so many bins of equal count
  rates: false # the fatal rate and the share of each category and each cell of a map
  cells_km: [0.25, 1, 4, 16, 64, 256]
  smoothing: 30 # as many rows at the overall rate are added to each
