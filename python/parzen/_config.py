"""What this installation runs on."""

from typing import Any

from . import _core


def config() -> dict[str, Any]:
    """Report what the core runs on.

    Returns
    -------
    dict
        ``"isa"``: the instruction set in use. ``"available_isas"``: those that the environment variable
        ``PARZEN_ISA`` may name on this CPU, narrowest first. ``"threads"``: how many a large call uses.

    Examples
    --------
    >>> import parzen
    >>> parzen.config()["available_isas"][0]
    'baseline'
    """
    return _core.config()
