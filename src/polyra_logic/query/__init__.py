"""Questions about a region."""
