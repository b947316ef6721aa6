"""How the command reports a user's mistake."""


class TableError(ValueError):
    """A table cannot be read, or could be read in more than one way."""
