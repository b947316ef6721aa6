"""Regions in files.

Other packages may use `archive` and `files`.
"""
