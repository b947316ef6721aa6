"""The shape of polytopes: corners, shadows, volumes, samples, balls and redundant halfspaces."""
