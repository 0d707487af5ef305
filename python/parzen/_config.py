"""What this installation runs on."""

import os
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


def get_include() -> str:
    """Give the directory of the C++ headers, for a compiler's include path.

    CMake projects use ``find_package(parzen)`` instead, with ``python -m parzen --cmakedir`` as ``parzen_DIR``.

    Examples
    --------
    >>> import os, parzen
    >>> os.path.exists(os.path.join(parzen.get_include(), "parzen", "parzen.hpp"))
    True
    """
    return installed_path("include")


def installed_path(*parts: str) -> str:
    """Beside the extension, which an editable install keeps apart from the Python sources."""
    return os.path.join(os.path.dirname(_core.__file__), *parts)
