# An RBF SVM on window statistics.
defaults:
  - /encoder/statistics@_global_.encoder
  - /classifier/svm@_here_
  - _self_
estimator: tabular
