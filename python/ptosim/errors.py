"""What ptosim raises. A failure of the host is an OSError or a MemoryError."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .result import Result


class Error(Exception):
    """The base of ptosim's exceptions."""


class InputError(Error, ValueError):
    """An argument, a file or a chip description is wrong."""


class Fault(Error):
    """The simulated program is at fault, or its result is wrong.

    `result` is the run that found it, if the program got as far as running.
    """

    def __init__(self, message: str, result: "Result | None" = None) -> None:
        super().__init__(message)
        self.result = result


class Abandoned(BaseException):
    """Ends a trial that tuning has no more use for. Like KeyboardInterrupt, it is not an error."""


class SimulationWarning(UserWarning):
    """A program ran, but would be unreliable or slow on the chip."""
