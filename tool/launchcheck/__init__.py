"""Checks the CUDA launches of a Python program. docs/python.md is the manual."""

from .command import Error
from .findings import Finding, Findings, Gap, Location
from .regions import paused, watch
from .start import enable

__all__ = ["Error", "Finding", "Findings", "Gap", "Location", "enable", "paused", "watch"]
