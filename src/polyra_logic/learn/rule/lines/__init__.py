"""Short lines and pieces, chosen by the false rows that they reject."""
