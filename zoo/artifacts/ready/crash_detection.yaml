about: Whether a crash or near-crash is happening in a vehicle's log.
input: Speed and both horizontal accelerations, at any rate. Pedal, yaw rate and brake are used if all are there.
overrides:
  - task=crash_detection
  - data=hundred_car
  - data.path=${oc.env:ROADZOO_DATA}/hundred_car
  - data.ordinary=${oc.env:ROADZOO_DATA}/ordinary_driving
data: |
  688 clips of crashes and near-crashes, from 74 vehicles of the 100-Car Naturalistic Driving Study, with the labels of the Virginia Tech
  Transportation Institute (Dingus et al. 2006; doi:10.15787/VTT1/CEU6RB). Most are near-crashes. The study found them by thresholds on
  the same signals, which flatters any detector.

  25 hours of ordinary driving, assumed to hold no event: 16.7 from the controls challenge of comma.ai, which are smooth and partly
  automated, and 8.8 on a motorway with radar, by Vanderbilt University and CIRCLES (doi:10.5281/zenodo.6366761).
licences: |
  The 100-Car data is reported as CC0 1.0. The copies of ordinary driving state no licence.
not_for: |
  Calling for help, or controlling a vehicle; deciding on insurance, employment or blame without a person's review. It knows only cars on
  roads in the United States. On other vehicles or sensors, measure its false alarms with `roadzoo calibrate`.
sample: [task=crash_detection, data.vehicles=1]
