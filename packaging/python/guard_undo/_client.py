"""Starts the binary once for each call, and reads its JSON."""

import json
import os
import subprocess
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from ._results import Check, Json, Report, Undo, read_check, read_report, read_undo


class GuardError(Exception):
    """Raised if guard itself fails. A command that fails or is refused gives a result instead."""


class Guard:
    """Runs guard in one folder. It never asks at a terminal, and threads may share it.

    `profile` and `config` are the flags of those names. `env` replaces the environment of guard and its
    commands, and `binary` is a guard to use in place of this package's. Commands are bash, or PowerShell on
    Windows.
    """

    def __init__(
        self,
        cwd: str | os.PathLike[str] = ".",
        *,
        profile: str | None = None,
        config: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        binary: str | os.PathLike[str] | None = None,
    ) -> None:
        self._cwd = Path(cwd).absolute()
        self._env = env
        self._binary = Path(binary).absolute() if binary else _packaged_binary()
        self._settings = _flags(profile=profile, config=Path(config).absolute() if config else None)

    def check(self, command: str) -> Check:
        """Judges a command and predicts its changes. Runs nothing."""
        return read_check(self._call(["check", "--batch"], json.dumps(command)))

    def exec(
        self, command: str, *, yes: bool = False, timeout: float | None = None, max_output: int | None = None
    ) -> Report:
        """Runs a command, if the policy allows it, and records what it changes.

        `yes` approves whatever guard would ask about; a denied command stays denied. `timeout` is in
        seconds, with 0 for none, and `max_output` in characters. Both default to the config's.
        """
        flags = _flags(yes=yes, timeout=timeout, max_output=max_output)
        # The command goes on stdin, since an argument holds only 128 KB and a here-document may be longer.
        proposal = json.dumps({"command": command})
        return read_report(self._call(["exec", "--json", "--proposal=-", *flags], proposal))

    def undo(
        self,
        operation: str | None = None,
        *,
        since: str | None = None,
        with_later: bool = False,
        markers: bool = False,
        include_unsure: bool = False,
        keep_databases: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> Undo:
        """Undoes the command or prompt with this id. With no id, undoes the newest, as `guard undo` does.

        `since` names a turn to undo with all that came after it. Later edits to other lines are kept. An
        edit that overlaps is a conflict, and then nothing changes unless an option says how to resolve it.
        The options work like the flags of `guard undo` with the same names.
        """
        if operation == "":
            raise ValueError("the id is empty: that command never ran, so there is nothing to undo")
        if operation is not None and since is not None:
            raise ValueError("give either an id or `since`")
        flags = _flags(json=True, yes=True, force=force, dry_run=dry_run, keep_databases=keep_databases)
        flags += _flags(with_later=with_later, markers=markers, include_unsure=include_unsure)
        if operation is None:
            return read_undo(self._call(["undo", *flags, *_flags(since=since)]))
        return read_undo(self._call(["rollback", "--merge", *flags, "--", operation]))

    def _call(self, arguments: list[str], stdin: str = "") -> Json:
        try:
            # In a new session guard has no terminal, so it answers `needs_approval` instead of asking. On
            # Windows the three pipes have that effect.
            guard = subprocess.Popen(
                [self._binary, *self._settings, *arguments],
                cwd=self._cwd,
                env=self._env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise GuardError(f"cannot start guard: {error}") from error
        with guard:
            try:
                stdout, stderr = guard.communicate(stdin.encode())
            except BaseException:
                # Ctrl-C does not reach guard's session. guard passes SIGTERM on to the command, and finishes
                # recording it.
                guard.terminate()
                guard.communicate()
                raise
        try:
            answer: Json = json.loads(stdout)
        except ValueError:
            answer = {"status": "error"}
        if answer.get("status") == "error":
            said = stderr.decode(errors="replace").strip()
            raise GuardError(said or f"guard gave no answer, and ended with status {guard.returncode}")
        return answer


def _flags(**values: object) -> list[str]:
    flags = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags


def _packaged_binary() -> Path:
    """Returns the binary that was installed with this package.

    PATH is not searched, since it lacks a virtualenv that was never activated, and may hold another `guard`.
    """
    for file in metadata.files("guard-undo") or []:
        if file.name in ("guard", "guard.exe"):
            return Path(file.locate())
    raise GuardError("the guard-undo package has no binary; install it again, or pass `binary`")
