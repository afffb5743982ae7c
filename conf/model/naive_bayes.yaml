# Naive Bayes.
estimator: tabular
kind: linear
method: naive_bayes
smoothing: [1.0] # added to each count
