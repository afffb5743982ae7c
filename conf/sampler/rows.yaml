# The rows of a table.
kind: rows
channels: null # null: every input
exclude: []
injury: false # whether the injury level is an input; it is an outcome itself
clusters: 10 # of the places, by k-means
smote: false # in training only: more fatal rows by SMOTE, then fewer of the others
oversampling: 2.0
fatal_share: 0.17
