"""Each task's figures, in the module that is named after its `kind`."""
