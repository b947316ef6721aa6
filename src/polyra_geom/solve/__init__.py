"""Emptiness and optima of one polyhedron: exactly, or by HiGHS with the answer confirmed."""
