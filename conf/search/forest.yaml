# For a forest.
model.min_leaf: [[1], [3], [10], [30]]
model.feature_share: {low: 0.02, high: 0.6, log: true}
