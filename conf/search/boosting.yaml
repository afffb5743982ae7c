# For gradient boosting.
model.leaves: {low: 4, high: 64, log: true}
model.feature_share: {low: 0.05, high: 0.8, log: true}
model.min_leaf: {low: 10, high: 300, log: true}
model.l2: {low: 0.1, high: 100.0, log: true}
