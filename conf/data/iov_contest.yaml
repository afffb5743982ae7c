# Logs in the layout of the 2021 Digital China Innovation Contest.
kind: iov_contest
path: null
