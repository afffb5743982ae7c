# Spectra and rhythm of a phone's acceleration, with or without gravity, as features.
kind: spectra
