# The 100-Car Naturalistic Driving Study: a folder, a zip or one series file.
kind: hundred_car
path: null
ordinary: null # for the tasks on driving: a folder of logs without events
encoding: null # of text files, such as cp1251; null: detected
