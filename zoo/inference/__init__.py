"""A trained model at work: on files, on streams, and on labelled data."""
