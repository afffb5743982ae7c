"""How a network is trained: the settings, the feature cache and the Lightning loop."""
