"""Fitting Polyra swarms.

Other packages may use `calibration`, `columns` and `fit`.
"""
