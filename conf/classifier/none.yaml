# The model gives its own scores.
kind: none
