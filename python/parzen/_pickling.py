"""The stored form of a density: a format version and plain values, never trees or lattices."""

import pickle
from typing import Any

FORMAT_VERSION = 1


class Stored:
    """Pickles as the dict that `_state` returns. `_restore` checks that dict as the constructor would."""

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **self._state()}

    def __setstate__(self, state: Any) -> None:
        kind = type(self).__name__
        version = state.get("format") if isinstance(state, dict) else None
        if not isinstance(version, int) or version < 1:
            raise StoredFormatError(f"this stored {kind} is damaged: it has no format version")
        if version > FORMAT_VERSION:
            raise StoredFormatError(
                f"this {kind} was stored in format {version}, newer than format {FORMAT_VERSION} of this parzen; "
                "upgrade parzen to load it"
            )
        try:
            self._restore(state)
        except (LookupError, TypeError, ValueError) as error:
            raise StoredFormatError(f"this stored {kind} is damaged: {error!r}") from error


class StoredFormatError(pickle.UnpicklingError, ValueError):
    """A stored density is damaged, or comes from a newer release."""
