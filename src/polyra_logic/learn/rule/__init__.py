"""Short rules, from rows or from a large region."""
