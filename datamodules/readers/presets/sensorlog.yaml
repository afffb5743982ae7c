name: SensorLog
headers: [accelerometerAccelerationX]
columns:
  time: [accelerometerTimestamp_sinceReboot, loggingTime]
  acc_x: accelerometerAccelerationX
  acc_y: accelerometerAccelerationY
  acc_z: accelerometerAccelerationZ
  gyro_x: [gyroRotationX, motionRotationRateX]
  gyro_y: [gyroRotationY, motionRotationRateY]
  gyro_z: [gyroRotationZ, motionRotationRateZ]
  speed: locationSpeed
units: {acc: g, gyro: rad/s, speed: m/s}
platform: ios
shared_times: true
