# Logs in the layout of the 2021 Digital China Innovation Contest.
kind: iov_contest
path: null
encoding: null # of text files, such as cp1251; null: detected
