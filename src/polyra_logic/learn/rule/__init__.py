"""Short rules, from rows or from a large region.

Other packages may use `abstract`, `fit`, `outline`, `settings` and `strays`.
"""
