"""Fitting convex hulls with a budget of halfspaces.

Other packages may use `fit`.
"""
