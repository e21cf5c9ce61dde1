"""Checks the CUDA launches of a Python program. docs/python.md is the manual."""

from __future__ import annotations

from .command import Error
from .start import enable

__all__ = ["Error", "Finding", "Findings", "Gap", "Location", "enable", "paused", "watch"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .findings import Finding, Findings, Gap, Location
    from .regions import paused, watch
else:

    def __getattr__(name: str) -> object:
        """Regions take longer to import than Python takes to start, and most scripts use none."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import findings, regions

        return getattr(regions if name in ("paused", "watch") else findings, name)

    def __dir__() -> list[str]:
        return __all__
