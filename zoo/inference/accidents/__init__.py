"""Why accidents were fatal, and where: what a model of `lethality` tells beyond its scores."""
