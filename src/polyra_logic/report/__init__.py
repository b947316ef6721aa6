"""Accounts of how a rule fares on rows.

Other packages may use `explain` and `summary`.
"""
