"""Rewrites that give the same set another form."""
