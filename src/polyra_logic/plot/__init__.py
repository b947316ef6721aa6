"""Pictures of regions.

Other packages may use `draw`.
"""
