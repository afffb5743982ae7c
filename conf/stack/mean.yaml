# The mean of the scores of consecutive windows.
kind: mean
windows: 7
geometric: false # average log-probabilities, so that sure windows count for more
others: [] # more models to stack, such as [shufflenet]; backbones share the model's settings
forest:
  trees: 100
  min_leaf: 20
  min_groups: 5 # with fewer validation groups, the forest learns from cross-fitted scores
  folds: 3 # of that cross-fitting
