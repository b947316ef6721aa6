"""The errors that geometry raises, besides `ValueError` and `TypeError` for bad arguments."""


class SolverError(RuntimeError):
    """A solver gave no usable answer. This never stands for "empty"."""


class BudgetError(ValueError):
    """Work that can grow exponentially passed its budget."""


class EmptyError(ValueError):
    """The question needs a region that holds a point."""


class UnboundedError(ValueError):
    """The question needs a bounded region."""
