"""Fitting convex hulls with a budget of halfspaces."""
