"""From a large region to a short rule."""
