"""The shape of polytopes: corners, shadows, volumes, samples, balls and redundant halfspaces.

Logic and geometry may use `ball`, `body`, `closures`, `contacts`, `dissection`,
`double_description`, `planes`, `projection`, `pyramids`, `ranges`, `redundancy`, `rounding`,
`sampling`, `thin_directions`, `vertices` and `volume`. Only geometry may use `qhull`.
"""
