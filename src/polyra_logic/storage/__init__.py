"""Regions in files."""
