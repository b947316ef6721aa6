"""Tables, their columns and cells, the names of variables, and checks of options."""
