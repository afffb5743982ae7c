# How often, when and how strongly random dilated kernels respond.
kind: rocket
rocket:
  count: 640
  orientation_free: true # where the channels are a phone's, with gravity
