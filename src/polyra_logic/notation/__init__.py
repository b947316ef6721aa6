"""Regions as text, LaTeX and sympy expressions, and back.

Other packages may use `chains`, `latex`, `parser`, `symbolic` and `text`.
"""
