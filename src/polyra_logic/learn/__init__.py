"""From data to a region."""
