"""PyPTO's experimental operators and options."""

from typing import Any

from . import distributed
from ._operators import EXPERIMENTAL, table
from ._options import accessors

set_operation_options, get_operation_options = accessors("operation_options")
globals().update({name: table[name] for name in EXPERIMENTAL if name in table})


def __getattr__(name: str) -> Any:
    if not name.startswith("shmem_"):
        raise AttributeError(f"module 'pypto.experimental' has no attribute {name!r}")
    return distributed.between_cards(f"experimental.{name}")
