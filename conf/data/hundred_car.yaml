# The 100-Car Naturalistic Driving Study: a folder, a zip or one series file.
kind: hundred_car
path: null
encoding: null # of text files, such as cp1251; null: detected
