"""Questions about a region.

Other packages may use `branching`, `categories`, `centre`, `circuit`, `decide`, `extent`,
`independence`, `intervals`, `measure`, `membership`, `optimise`, `pieces`, `precision`, `reduce`,
`shape` and `whole_sums`.
"""
