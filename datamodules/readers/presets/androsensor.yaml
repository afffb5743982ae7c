name: AndroSensor
headers: [[YYYY-MO-DD HH-MI-SS_SSS, Time since start in ms]]
columns:
  time: [YYYY-MO-DD HH-MI-SS_SSS, Time since start in ms]
  acc_x: ACCELEROMETER X
  acc_y: ACCELEROMETER Y
  acc_z: ACCELEROMETER Z
  gyro_x: GYROSCOPE X
  gyro_y: GYROSCOPE Y
  gyro_z: GYROSCOPE Z
  speed: LOCATION Speed
units: {time: ms, acc: m/s2, gyro: rad/s}
platform: android
shared_times: true
