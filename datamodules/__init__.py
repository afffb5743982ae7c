"""From files to samples: tables, recordings, windows and splits. Nothing here knows a model."""
