# Ridge regression. Leaving one sample out chooses the penalty; for overlapping windows, validation.
kind: ridge
penalties: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0]
max_rows: 20000
refit: true
