"""Previews, checks and undoes shell commands, through the `guard` binary that comes with this package."""

from ._client import Guard, GuardError
from ._results import Change, Check, Conflict, Reason, Report, SideEffect, Undo

__all__ = ["Change", "Check", "Conflict", "Guard", "GuardError", "Reason", "Report", "SideEffect", "Undo"]
