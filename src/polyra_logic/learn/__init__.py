"""From data to a region.

Other packages may use `hull`, `relatives`, `rule`, `scores` and `swarm`.
"""
