"""The model folder, and how files are written."""
