"""What all geometry stands on: arrays, polyhedra, results, tolerances, threads and kernels.

Logic and geometry may use `arrays`, `decimals`, `jit`, `parallel`, `primitives`, `rational`,
`results` and `tolerance`. Only geometry may use `errors` and `polyhedron`.
"""
