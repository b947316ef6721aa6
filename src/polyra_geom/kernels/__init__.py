"""The numba code. Importing a module here imports numba, so do it on first use."""
