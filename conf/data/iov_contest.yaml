# Logs in the layout of the 2021 Digital China Innovation Contest.
kind: iov_contest
path: null
ordinary: null # for the tasks on driving: a folder of logs without events
encoding: null # of text files, such as cp1251; null: detected
