"""From files to columns: their headers, numbers, dates and times."""
