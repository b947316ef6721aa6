"""Regions as constraints of mixed-integer programs."""
