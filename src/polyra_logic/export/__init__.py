"""From a region to other notations."""
