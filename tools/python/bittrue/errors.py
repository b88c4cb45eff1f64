"""What bittrue raises and warns of."""


class Error(Exception):
    """Its message names the file, the place and the cause."""


class InputError(Error, ValueError):
    """A wrong call, an array of the wrong type or shape, or a file that cannot be read."""


class UnsupportedError(Error, NotImplementedError):
    """A valid feature whose arithmetic is not modelled."""


class HazardWarning(UserWarning):
    """A compiled model has a fault, so a device need not give the simulated values."""


class AssumptionWarning(UserWarning):
    """A result rests on a rule that no oracle has confirmed."""
