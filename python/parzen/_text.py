"""Pieces of a repr."""

from ._inputs import Array


def brief(values: Array, digits: int) -> str:
    """The first few values, as a list."""
    shown = [f"{value:.{digits}g}" for value in values[:4]] + ["..."] * (len(values) > 4)
    return f"[{', '.join(shown)}]"
