about: Whether a crash or near-crash is coming within 5 s, and how soon.
input: Speed, longitudinal acceleration and the range ahead, at any rate. With lateral acceleration in place of the range, it foresees little.
overrides:
  - task=collision_time
  - data=hundred_car
  - data.path=${oc.env:ROADZOO_DATA}/hundred_car
  - data.ordinary=${oc.env:ROADZOO_DATA}/ordinary_driving
  # Half the default's image, and no block trained: it predicts twice as fast.
  - encoder.bands.height=72
  - model.freeze=1
data: |
  688 clips of crashes and near-crashes, from 74 vehicles of the 100-Car Naturalistic Driving Study, with the labels of the Virginia Tech
  Transportation Institute (Dingus et al. 2006; doi:10.15787/VTT1/CEU6RB). Most are near-crashes. The study found them by thresholds on
  the same signals, which flatters any detector.

  25 hours of ordinary driving, assumed to hold no event: 16.7 from the controls challenge of comma.ai, which are smooth and partly
  automated, and 8.8 on a motorway with radar, by Vanderbilt University and CIRCLES (doi:10.5281/zenodo.6366761).
licences: |
  The 100-Car data is reported as CC0 1.0. The copies of ordinary driving state no licence.
not_for: |
  Warning a driver or controlling a vehicle; deciding on insurance, employment or blame. It misses many conflicts, and often warns only once
  the driver has begun to react. The time is that to the hardest acceleration, a stand-in for an impact. It knows only cars on roads in the
  United States. On other vehicles or sensors, measure its false warnings with `roadzoo calibrate`.
sample: [task=crash_detection, data.vehicles=1]
