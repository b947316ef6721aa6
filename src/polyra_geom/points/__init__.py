"""Geometry of sets of points: their hulls, small polytopes around them, and neighbours."""
