"""Regions as constraints of mixed-integer programs.

Other packages may use `constraint`, `formulation`, `program`, `ranges` and `solutions`.
"""
