"""Communication between cards. ptosim simulates one, so every name here is refused when called."""

from typing import Any

from ._operators import refusal


def between_cards(name: str) -> Any:
    return refusal(name, "it simulates one card, and no communication between cards")


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module 'pypto.distributed' has no attribute {name!r}")
    return between_cards(f"distributed.{name}")
