"""A file for each simulator. `data.kind` is the name of the file."""
