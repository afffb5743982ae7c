# A random forest on the model's features.
kind: forest
trees: [50, 100, 200] # validation groups choose from each list
min_leaf: [3]
feature_share: sqrt # tried at each split; 1.0 gives bagged trees
criterion: gini # or entropy; a regression uses the squared error
max_rows: 8000 # drawn for each tree
