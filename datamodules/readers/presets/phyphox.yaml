# One table. A whole export, with a table for each sensor, is read by exports.py.
name: phyphox
headers:
  - Time (s)
  - [Acceleration x (m/s^2), Linear Acceleration x (m/s^2), X (m/s^2), Gyroscope x (rad/s), X (rad/s)]
columns: # Android names the sensor, and iOS only the axis
  time: Time (s)
  acc_x: [Acceleration x (m/s^2), X (m/s^2), Linear Acceleration x (m/s^2)]
  acc_y: [Acceleration y (m/s^2), Y (m/s^2), Linear Acceleration y (m/s^2)]
  acc_z: [Acceleration z (m/s^2), Z (m/s^2), Linear Acceleration z (m/s^2)]
  gyro_x: [Gyroscope x (rad/s), X (rad/s)]
  gyro_y: [Gyroscope y (rad/s), Y (rad/s)]
  gyro_z: [Gyroscope z (rad/s), Z (rad/s)]
platform: android # on iOS too, the app gives Android's signs
