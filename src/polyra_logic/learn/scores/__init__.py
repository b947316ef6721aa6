"""Graded scores: how far a row lies beyond the slabs of a swarm.

Other packages may use `graded` and `grading`.
"""
