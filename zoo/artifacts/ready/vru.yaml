about: Whether a phone's owner is on foot or on a bicycle (vru), or in a vehicle or still (non_vru).
input: Any phone's accelerometer from 15 Hz, with or without gravity.
overrides:
  - task=vru
  - model=spectra
  - data=recordings
  - data.path=${oc.env:ROADZOO_DATA}/many_phones
data: |
  18 hours in 177 recordings of 39 people or teams, at 20 to 100 Hz, from public repositories on GitHub. Those who recorded them
  labelled them, but for three car sources and one of standing, which are model-labelled from their projects' descriptions and signals.

  LarsdeWolf/ML4QS-G28, PuckVoorham/ML4QS-project, Wesleyvdhorst/MLQS_g67, andrasjuice66/mlqs_assignment, andpuc23/ML4QS_P6,
  toetsie09/ML4QS, bahramib/ML4QS, fif911/ML4QS, SiberiaWolfP/ML4QS_66, or81ynez/MaennerML, meszdav/road-surface-quality,
  EricCabrol/Metro, etakerim/bachelor-thesis, neiluz/transport-mode-classification, Santollan/ML-Project---Driving,
  FABallemand/ProjetIngenieur, sshaar/Road-Surface-Feature-Identification, saifrahmed/good-vibrations, schienenersatzverkehr/byke,
  thomasdingemanse/ML4QS, negi-saurabh/Assignment3_ML4QS, phongcpt72/Elevator-Detection-Python-full, and twelve people of MotionSense
  (Malekzadeh et al., mmalekzadeh/motion-sense).

  Each recording has one label, so stops within a trip count as the trip. No ride is known to be with the phone in the hand: training
  simulates that, and linear acceleration too.
licences: |
  MotionSense, road-surface-quality and Elevator-Detection-Python-full are under the MIT licence, and EricCabrol/Metro under GPL-2.0.
  The other sources state no licence.
not_for: |
  Warning or protecting anyone in traffic; deciding on insurance, fares or blame; following people without their consent. It does not
  tell a driver from a passenger. It has seen no scooter, motorcycle, wheelchair, child or watch, and gives them the nearest answer.
sample: [task=vru, data.people=1, data.minutes=0.3]
