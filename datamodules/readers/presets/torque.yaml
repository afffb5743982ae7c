name: Torque
headers: [GPS Time, Device Time]
columns:
  time: Device Time # GPS Time has whole seconds, and none without a fix
  speed: [Speed (OBD), Speed (GPS), GPS Speed]
  rpm: Engine RPM
  throttle: Throttle Position(Manifold)
  pedal: Accelerator PedalPosition D
  acc_x: G(x)
  acc_y: G(y)
  acc_z: G(z)
units: {acc: m/s2}
platform: android
