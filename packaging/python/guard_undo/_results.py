"""The types of guard's JSON results.

Each also keeps the whole JSON object in `raw`, for the fields that have no attribute.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Verdict = Literal["allow", "ask", "deny"]
Risk = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class Change:
    """A change to one path. A folder that is created, deleted or moved as a whole is one change."""

    kind: Literal["create", "delete", "modify", "append", "move", "metadata"]
    path: str
    moved_from: str | None


@dataclass(frozen=True)
class Reason:
    """Why the policy asks or denies."""

    rule: str
    message: str
    undoable: bool
    safer: str | None


@dataclass(frozen=True)
class Check:
    """The policy's verdict on a command, and the changes that its text shows."""

    verdict: Verdict
    risk: Risk
    reasons: list[Reason]
    changes: list[Change]
    unknown: list[str]
    """The parts of the command whose effects cannot be predicted."""
    warnings: list[str]
    raw: Json = field(repr=False)


@dataclass(frozen=True)
class Report:
    """What became of a command."""

    id: str
    """The id to give to `Guard.undo`. Empty if nothing ran."""
    status: Literal["exited", "signaled", "timed_out", "cancelled", "denied", "declined", "needs_approval"]
    exit_code: int
    verdict: Verdict
    risk: Risk
    reasons: list[Reason]
    stdout: str
    stderr: str
    truncated: bool
    changes: list[Change]
    predicted_changes: list[Change]
    """What a refused command would have changed."""
    message: str | None
    """Why the command was refused or stopped, and what to do instead, in words for a model."""
    approval_id: str | None
    warnings: list[str]
    raw: Json = field(repr=False)

    @property
    def succeeded(self) -> bool:
        """Whether the command ran and exited with 0."""
        return self.status == "exited" and self.exit_code == 0


@dataclass(frozen=True)
class Conflict:
    """A later change that an undo would destroy."""

    path: str
    reason: str


@dataclass(frozen=True)
class SideEffect:
    """An effect that an undo cannot take back, such as a push, and a command that reverses it."""

    kind: str
    message: str
    command: str | None


@dataclass(frozen=True)
class Undo:
    """What an undo did, or why it did nothing.

    `unsure` names the files that stay because somebody else may have written them, and `marked` those that
    got conflict markers. `complete` is false if anything stays but build output, caches and packages.
    """

    status: Literal["done", "incomplete", "conflict", "nothing", "refused", "dry_run", "interrupted"]
    operations: list[str]
    changes: list[Change]
    conflicts: list[Conflict]
    complete: bool
    unsure: list[str]
    marked: list[str]
    stays: list[SideEffect]
    warnings: list[str]
    raw: Json = field(repr=False)

    @property
    def succeeded(self) -> bool:
        """Whether the undo ran with no failure. `complete` says whether it took everything back."""
        return self.status == "done"


def read_check(raw: Json) -> Check:
    return Check(
        verdict=raw["verdict"],
        risk=raw["risk"],
        reasons=_reasons(raw["reasons"]),
        changes=_changes(raw["changes"]),
        unknown=raw["unknown"],
        warnings=raw["warnings"],
        raw=raw,
    )


def read_report(raw: Json) -> Report:
    return Report(
        id=raw["id"],
        status=raw["status"],
        exit_code=raw["exit_code"],
        verdict=raw["verdict"],
        risk=raw["risk"],
        reasons=_reasons(raw["reasons"]),
        stdout=raw["stdout"],
        stderr=raw["stderr"],
        truncated=raw["truncated"],
        changes=_changes(raw["changes"]),
        predicted_changes=_changes(raw.get("predicted_changes", [])),
        message=raw.get("message"),
        approval_id=raw.get("approval_id"),
        warnings=raw.get("warnings", []),
        raw=raw,
    )


def read_undo(raw: Json) -> Undo:
    return Undo(
        status=raw["status"],
        operations=raw["operations"],
        changes=_changes(raw["changes"]),
        conflicts=[Conflict(item["path"], item["reason"]) for item in raw["conflicts"]],
        complete=raw["complete"],
        unsure=raw["unsure"],
        marked=raw["marked"],
        stays=[SideEffect(item["kind"], item["message"], item.get("command")) for item in raw["stays"]],
        warnings=raw["warnings"],
        raw=raw,
    )


def _changes(items: list[Json]) -> list[Change]:
    return [Change(item["kind"], item["path"], item.get("from")) for item in items]


def _reasons(items: list[Json]) -> list[Reason]:
    return [Reason(item["rule"], item["message"], item["undoable"], item.get("safer")) for item in items]
