"""Regions as text, LaTeX and sympy expressions, and back."""
