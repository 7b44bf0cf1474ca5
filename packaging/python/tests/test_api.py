"""The API against the real binary. `scripts/check-packages` runs this on the installed wheel."""

import json
import os
import runpy
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from guard_undo import Change, Guard, GuardError

EXAMPLE = Path(__file__).parent.parent / "examples/shell_tool.py"


@pytest.fixture(autouse=True)
def work(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    for name in list(os.environ):
        if name.startswith(("GUARD_", "XDG_", "AGENT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GUARD_HOME", str(tmp_path / "store"))
    work = tmp_path.resolve() / "home/my work"
    (work / "src").mkdir(parents=True)
    (work / "src/file").write_text("precious\n")
    monkeypatch.chdir(work)
    return work


def test_check_predicts_and_runs_nothing(work: Path) -> None:
    check = Guard().check("rm -r src")
    assert check.verdict == "ask"
    assert check.reasons[0].undoable
    assert check.changes == [Change("delete", str(work / "src"), None)]
    assert (work / "src/file").exists()
    assert Guard().check("ls\nls").verdict == "allow"
    assert Guard().check("rm -rf ~").verdict == "deny"


def test_a_deletion_waits_for_a_yes_and_is_undone(work: Path) -> None:
    guard = Guard()
    refused = guard.exec("rm -r src")
    assert (refused.status, refused.succeeded) == ("needs_approval", False)
    assert refused.approval_id and refused.message and refused.predicted_changes
    assert (work / "src").exists()

    report = guard.exec("rm -r src", yes=True)
    assert report.succeeded and not (work / "src").exists()
    assert guard.undo(dry_run=True).status == "dry_run" and not (work / "src").exists()
    undone = guard.undo()
    assert undone.succeeded and undone.operations == [report.id]
    assert (work / "src/file").read_text() == "precious\n"
    assert guard.undo().status == "nothing"


def test_the_id_of_a_refused_command_undoes_nothing_else(work: Path) -> None:
    guard = Guard()
    guard.exec("touch kept")
    with pytest.raises(ValueError, match="never ran"):
        guard.undo(guard.exec("rm -r src").id)
    assert (work / "kept").exists()


def test_an_id_picks_one_operation(work: Path) -> None:
    guard = Guard()
    moved = guard.exec("mv src lib", yes=True)
    assert moved.changes == [Change("move", str(work / "lib"), str(work / "src"))]
    guard.exec("touch later")
    assert guard.undo(moved.id).succeeded
    assert sorted(os.listdir(work)) == ["later", "src"]


def test_a_later_edit_is_a_conflict_until_forced(work: Path) -> None:
    guard, file = Guard(), work / "src/file"
    report = guard.exec("echo theirs > src/file", yes=True)
    file.write_text("mine, and longer\n")
    refused = guard.undo(report.id)
    assert (refused.status, refused.succeeded) == ("conflict", False)
    assert [conflict.path for conflict in refused.conflicts] == [str(file)]
    assert file.read_text() == "mine, and longer\n"
    assert guard.undo(report.id, force=True).succeeded
    assert file.read_text() == "precious\n"


def test_a_command_that_fails_is_a_result() -> None:
    guard = Guard()
    report = guard.exec("echo é; echo err >&2; exit 125")
    assert (report.status, report.exit_code, report.stdout, report.stderr) == ("exited", 125, "é\n", "err\n")
    assert guard.exec("kill -TERM $$", yes=True).status == "signaled"
    assert guard.exec("--help").exit_code != 0
    assert guard.exec("sleep 60", timeout=0.2).status == "timed_out"
    assert guard.exec("seq 1000", max_output=200).truncated
    assert guard.exec("cat").succeeded


def test_a_command_may_be_longer_than_an_argument(work: Path) -> None:
    text = '```json\n{"command": "no"}\n```\n' * 8000
    command = f"cat > notes <<'END'\n{text}END"
    assert Guard().check(command).changes == [Change("create", str(work / "notes"), None)]
    assert Guard().exec(command).succeeded
    assert (work / "notes").read_text() == text


def test_settings_reach_guard(work: Path) -> None:
    guard = Guard("src", profile="auto", env={**os.environ, "NAME": "file"})
    os.chdir("..")
    assert guard.exec('rm "$NAME"').succeeded
    assert os.listdir(work / "src") == []


def test_a_failure_of_guard_says_its_cause(work: Path) -> None:
    (work / "bad.toml").write_text("profile = ")
    broken = Guard(config="bad.toml")
    for call in (broken.check, broken.exec):
        with pytest.raises(GuardError, match=r"bad\.toml"):
            call("true")
    with pytest.raises(GuardError, match="missing"):
        Guard("missing").check("true")
    with pytest.raises(GuardError, match="timeout"):
        Guard().exec("true", timeout=-1)


def test_ctrl_c_ends_the_command_and_leaves_it_undoable(work: Path) -> None:
    command = "rm -r src; echo $$ > pid.new; mv pid.new pid; exec sleep 600"
    program = f"""if True:
        import signal, guard_undo
        signal.signal(signal.SIGINT, signal.default_int_handler)
        guard_undo.Guard().exec({command!r}, yes=True, timeout=0)"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as python:
        while not (work / "pid").exists() and python.poll() is None:
            time.sleep(0.02)
        python.send_signal(signal.SIGINT)
        assert python.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    with pytest.raises(ProcessLookupError):
        os.kill(int((work / "pid").read_text()), 0)
    assert Guard().undo().succeeded
    assert os.listdir(work) == ["src"]


def test_the_example_runs_only_what_the_user_approves(work: Path) -> None:
    calls = '{"command": "ls"}\n{"command": "rm -r src"}\n'
    output = subprocess.check_output(
        [sys.executable, EXAMPLE], input=calls, text=True, start_new_session=True
    )
    listed, refused = map(json.loads, output.splitlines())
    assert (listed["stdout"], refused["status"]) == ("src\n", "needs_approval")
    assert (work / "src").exists()

    shell = runpy.run_path(str(EXAMPLE))["shell"]
    assert json.loads(shell(Guard(), "rm -r src", lambda _report: True))["exit_code"] == 0
    assert not (work / "src").exists()


def test_undo_can_take_later_commands_along_or_mark_the_overlap(work: Path) -> None:
    guard = Guard()
    first = guard.exec("echo one > src/file", yes=True).id
    guard.exec("echo two > src/file", yes=True)
    assert guard.undo(first).status == "conflict"
    assert guard.undo(first, markers=True, dry_run=True).marked == [str(work / "src/file")]

    undone = guard.undo(first, with_later=True)
    assert (undone.complete, len(undone.operations), undone.unsure, undone.stays) == (True, 2, [], [])
    assert (work / "src/file").read_text() == "precious\n"
    with pytest.raises(GuardError, match="zzzz"):
        guard.undo(since="zzzz")


def test_undo_can_leave_databases(work: Path) -> None:
    (work / "app.db").write_bytes(b"SQLite format 3\0" + b"old".rjust(496))
    guard = Guard()
    report = guard.exec(r"touch made; printf 'SQLite format 3\0%496s' new > app.db", yes=True)
    assert not guard.undo(report.id, keep_databases=True).complete
    assert (work / "app.db").read_bytes().endswith(b"new")
    assert not (work / "made").exists()
