"""What every sandbox must do, and what one that says it isolates must do besides."""

import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from interlock.plane import Plane
from interlock.sandbox import TIMED_OUT, CommandResult, SandboxPolicy, run

Runner = Callable[..., CommandResult]


class SandboxSuite:
    """Supply the fixtures `plane`, with your plugin enabled, and `backend`, its name."""

    @pytest.fixture
    def tree(self, tmp_path: Path) -> Path:
        (tmp_path / "a tree").mkdir()
        return tmp_path / "a tree"

    @pytest.fixture
    def confined(self, plane: Plane, backend: str, tree: Path) -> Runner:
        def runner(command: str | list[str], timeout: float = 60, **policy: Any) -> CommandResult:
            strict = SandboxPolicy(backend, strict=True, **policy)
            return run(plane, command, tree, policy=strict, timeout=timeout)

        return runner

    def test_it_returns_the_status_and_output(self, confined: Runner, backend: str) -> None:
        outcome = confined("echo out; echo err >&2; exit 3")
        assert (outcome.returncode, outcome.stdout_tail, outcome.stderr_tail) == (3, "out\n", "err\n")
        assert outcome.sandbox_backend == backend

    def test_it_works_in_the_tree(self, confined: Runner, tree: Path) -> None:
        (tree / "in").write_text("text")
        assert confined("cp in out").passed
        assert (tree / "out").read_text() == "text"

    def test_arguments_stay_text(self, confined: Runner) -> None:
        assert confined(["printf", "%s|", "a b", "$HOME;", "-x"]).stdout_tail == "a b|$HOME;|-x|"

    def test_only_listed_variables_get_in(self, confined: Runner, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv("LISTED", "yes")
        monkeypatch.setenv("UNLISTED", "no")
        assert confined('echo "$LISTED-$UNLISTED"', environment_allowlist=("LISTED",)).stdout_tail == "yes-\n"

    def test_a_command_is_ended_at_its_time_out(self, confined: Runner) -> None:
        assert confined("sleep 60 & sleep 60", timeout=0.3).returncode == TIMED_OUT

    def test_isolation_keeps_writes_to_listed_places(self, confined: Runner, tmp_path: Path) -> None:
        command = ["touch", str(tmp_path / "outside")]
        isolated = confined(command).sandbox_enforced
        assert (tmp_path / "outside").exists() is not isolated
        confined(command, writable_paths=(str(tmp_path),))
        assert (tmp_path / "outside").exists()

    def test_isolation_can_make_the_tree_read_only(self, confined: Runner, tree: Path) -> None:
        isolated = confined("touch new", repository_writable=False).sandbox_enforced
        assert (tree / "new").exists() is not isolated

    def test_isolation_shuts_the_network_unless_allowed(self, confined: Runner) -> None:
        with socket.create_server(("127.0.0.1", 0)) as server:
            command = [
                sys.executable,
                "-c",
                f"import socket; socket.create_connection({server.getsockname()}, 5)",
            ]
            assert confined(command, allow_network=True).passed
            outcome = confined(command)
            assert outcome.passed is not outcome.sandbox_enforced
