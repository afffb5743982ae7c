# Gradient boosting on the model's features.
kind: boosting
trees: 400 # at most: validation groups decide
leaves: 15
learning_rate: 0.05
feature_share: 0.2
min_leaf: 60 # on small data it shrinks to a fortieth of the rows
l2: 0.0
random_cuts: false # try one random cut on each feature, as extremely randomised trees do
refit: false # then fit again, on the validation groups too
