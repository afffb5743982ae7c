# Curves as CSV files in the run folder.
kind: csv
