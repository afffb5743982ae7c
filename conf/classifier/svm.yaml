# An RBF SVM on the model's features.
kind: svm
c: [0.3, 3.0, 30.0] # validation groups choose from each list
gamma: [0.1, 0.4, 1.5] # on the mean squared difference of standardised features
max_rows: 4000 # of more, the common classes are thinned; time and memory grow with its square
refit: false # then fit again, on the validation groups too
