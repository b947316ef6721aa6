"""What all geometry stands on: arrays, polyhedra, results, tolerances, threads and kernels."""
