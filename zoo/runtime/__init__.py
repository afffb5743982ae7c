"""What every part needs of the machine: the cache, devices, progress, and safe writing."""
