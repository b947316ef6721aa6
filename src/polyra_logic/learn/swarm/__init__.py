"""Fitting Polyra swarms."""
