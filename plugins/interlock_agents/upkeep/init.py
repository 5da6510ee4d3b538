"""`interlock init`."""

import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.errors import InterlockError, InvalidInput, WrongState
from interlock.files import draft_of
from interlock.settings import SETTINGS_FILE
from interlock.wording import counted
from interlock_agents.hosts import HOSTS, adapter_named
from interlock_agents.hosts.adapter import Adapter
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.entries import Entries, executable, hook_command, parse_toml
from interlock_agents.upkeep.equip import equip_worktree, exclude, keep_blanks, linked_worktrees, tracked
from interlock_agents.upkeep.githooks import POST_CHECKOUT, PRE_COMMIT, GitHook
from interlock_git.locks import file_lock
from interlock_git.repo import Repo, repo_of

_SCRIPT = r'"test"\s*:\s*"(?!echo \\"Error)'  # npm's placeholder only fails
# A file, what it must hold, and the command that this suggests. The first match wins.
_TEST_SIGNS = (
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("uv.lock", 'name = "pytest"', "uv run pytest"),
    ("poetry.lock", 'name = "pytest"', "poetry run pytest"),
    *((name, "pytest", "python -m pytest") for name in ("pyproject.toml", "setup.cfg", "tox.ini")),
    *((name, "", "python -m pytest") for name in ("pytest.ini", "conftest.py", "tests/conftest.py")),
    ("tox.ini", r"(?m)^\[testenv\]", "tox"),  # a Python project may have a package.json for its assets
    ("manage.py", "django", "python manage.py test"),
    ("package.json", _SCRIPT, "npm test"),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn test"),
    (".rspec", "", "bundle exec rspec"),
    ("*.sln", "", "dotnet test"),
    ("Makefile", r"(?m)^test:", "make test"),
    ("Rakefile", "test", "bundle exec rake test"),
    *((pattern, "", "python -m pytest") for pattern in ("tests/test_*.py", "test_*.py")),
)


@attrs.frozen
class Initialised:
    test: str | None
    suggested_test: str | None
    agents: list[str]
    changed: list[str]
    notes: list[str]


def _view(result: Initialised) -> str:
    titles = ", ".join(HOSTS[name].title for name in result.agents)
    lines = [
        f"Hooks and MCP server: {titles}"
        if titles
        else f"No coding agent was found. Name one with `interlock init --agent {'|'.join(HOSTS)}`.",
        f"Test command: {result.test}"
        if result.test
        else "No test command is set, so work lands untested, and only where order cannot matter. Set one:\n"
        f"  interlock init --test {shlex.quote(result.suggested_test or 'COMMAND')}",
    ]
    written = [f"  {path}" for path in result.changed]
    return "\n".join([*lines, "Wrote:" if written else "Nothing needed changing.", *written, *result.notes])


def suggest_test(root: Path) -> str | None:
    def holds(pattern: str, sign: str) -> bool:
        files = (path for path in root.glob(pattern) if path.is_file())
        return any(re.search(sign, path.read_text(errors="replace")) for path in files)

    for pattern, sign, command in _TEST_SIGNS:
        if holds(pattern, sign) and (
            not command.startswith(("pnpm", "yarn")) or holds("package.json", _SCRIPT)
        ):
            return command
    return None


def _present(adapter: Adapter, root: Path) -> bool:
    folder = Path(adapter.hook_files[0]).parent
    in_use = any((home / folder).is_dir() for home in (root, Path.home()))
    return in_use or any(map(shutil.which, adapter.executables))


def _with_test(text: str, path: Path, command: str) -> str:
    document = parse_toml(text, path)
    if document.get("test") != command:
        document["test"] = command
    return str(document.as_string())


def shown(repo: Repo, paths: Sequence[Path]) -> list[str]:
    root = repo.main_root
    return [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in paths]


def _draft_hosts(drafts: Drafts, main: Repo, adapters: Sequence[Adapter]) -> list[str]:
    """The exclusions are drafted first, so that git never sees a file of ours, even if `init` is killed."""
    names = {
        name for each in adapters for name in (Entries(drafts, main.root, each).hook_file, each.mcp_file)
    }
    notes, shared = [], tracked(main, names)
    exclude(drafts, main, add=names - shared)
    for adapter in adapters:
        entries, before = Entries(drafts, main.root, adapter), drafts.changed()
        entries.add_hooks(hook_command(adapter))
        entries.set_server(executable("interlock-mcp"))
        if adapter.manual_step and drafts.changed() != before:
            notes.append(f"In {adapter.title}, {adapter.manual_step}.")
    if stale := [name for name in sorted(shared) if main.root / name in drafts.changed()]:
        notes.append(f"Git tracks {', '.join(stale)}, so worktrees get the change once you commit it.")
    return notes


def _hook_new_worktrees(main: Repo, changed: list[Path], notes: list[str]) -> None:
    hook = GitHook(main, POST_CHECKOUT)
    inside = hook.path.is_relative_to(main.root) and not hook.path.is_relative_to(main.common_dir)
    name = shown(main, [hook.path])[0]
    if not hook.path.is_relative_to(main.common_dir) and (not inside or tracked(main, [name])):
        notes.append(
            f"{name} is shared, and was left alone. After `git worktree add`, run `interlock equip`."
        )
        return
    if inside and not hook.path.exists():
        exclude(drafts := Drafts(), main, add=[name])
        drafts.save()
    changed += [hook.path] * hook.install()


def _equip_all(main: Repo, notes: list[str]) -> None:
    count = 0
    for worktree in linked_worktrees(main):
        try:
            count += bool(equip_worktree(worktree))
        except InterlockError as error:
            notes.append(f"{worktree.root} has no hooks: {error.message}.")
    if count:
        notes.insert(0, f"The hooks are in {counted(count, 'existing worktree')} too.")


@operation(section="Everyday", operator=True, text=True, view=_view)
def init(
    plane: Plane,
    *,
    test: Annotated[str | None, Param("The command that must pass before work lands.")] = None,
    agent: Annotated[
        Sequence[str], Param("claude, codex, cursor or gemini. Repeatable. Default: those installed.")
    ] = (),
    pre_commit: Annotated[bool, Param("Also check each commit, beside any hook that is there.")] = False,
) -> Initialised:
    """Save the test command, and install hooks and the MCP server for your coding agents.

    All other settings stay as they are, and a second run changes nothing.
    """
    main = repo_of(plane).main
    if main.root == main.common_dir:
        hint = "Settings live in the main checkout. Use a clone that has one."
        raise WrongState(f"{main.root} is a bare repository", hint=hint)
    if test is not None and not test.strip():
        raise InvalidInput("the test command is empty", hint="Give a command, or leave --test out.")
    named = {adapter.name: adapter for adapter in map(adapter_named, agent)}
    adapters = list(named.values()) or [host for host in HOSTS.values() if _present(host, main.root)]
    with file_lock(main.state_dir / "init.lock"):
        drafts, settings = Drafts(), main.root / SETTINGS_FILE
        if test is not None:
            drafts.edit(settings, lambda text: _with_test(text, settings, test))
        notes = _draft_hosts(drafts, main, adapters)
        for adapter in adapters:
            keep_blanks(drafts, main, adapter)
        draft_of(settings).unlink(missing_ok=True)
        changed = drafts.save()
        if adapters:
            _hook_new_worktrees(main, changed, notes)
            _equip_all(main, notes)
        check = GitHook(main, PRE_COMMIT)
        if (pre_commit or check.installed_at) and check.install():
            changed.append(check.path)
            if check.path.is_relative_to(main.root) and not check.path.is_relative_to(main.common_dir):
                notes.append(f"Commit {shown(main, [check.path])[0]} for worktrees to run the check too.")
    chosen = test or plane.settings.test
    suggested = None if chosen else suggest_test(main.root)
    return Initialised(chosen, suggested, [adapter.name for adapter in adapters], shown(main, changed), notes)
