"""Optional libraries, imported only when a feature needs them."""

import importlib
from typing import Any


def require(module: str, extra: str, feature: str) -> Any:
    """Import `module`, or say which of parzen's extras gives `feature` its library."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{feature} needs {module.partition('.')[0]}, which cannot be imported ({error}); "
            f"install it with: pip install 'parzen[{extra}]'",
            name=module,
        ) from error
