"""Short lines and pieces, chosen by the false rows that they reject.

Other packages may use `candidates`, `cover` and `drafter`.
"""
