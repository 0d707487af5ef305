from typing import Any

# module.cpp
def config() -> dict[str, Any]: ...
