# Any Lightning logger: name its class, and add its arguments with +.
_target_: ???
