"""Accounts of how a rule fares on rows."""
