# Logistic regression.
estimator: tabular
kind: linear
method: logistic
smoothing: [0.3, 3.0, 30.0] # the L2 penalty; validation rows choose
