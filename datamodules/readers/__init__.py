"""A file for each format. `data.kind` is the name of the file."""
