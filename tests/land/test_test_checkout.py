"""The test checkout leaves the user's things alone, and tells a broken environment from broken code."""

import shutil
import sys

import pytest

from interlock.sandbox import CommandResult, SandboxPolicy
from interlock_land.runners import found_no_tests, missing_dependency
from tests.land.checkouts import GOOD, on_every_system, project, with_mounts, without_mounts
from tests.support import commit, git, write

__all__ = ["project"]


def state(repo):
    return git(repo, "for-each-ref"), (repo / ".git/config").read_text(), git(repo, "status", "--short")


@on_every_system
def test_the_tests_git_is_their_own(project):
    root = project.root
    git(root, "tag", "-a", "v1", "-m", "One")
    git(root, "config", 'odd.a "b".c', 'say "x"\\\ny')
    project.script(root / ".git/hooks/post-commit", f"touch {root}/../hook-ran")
    project.work({})
    before = state(root)
    changes = "git config user.name Fixture && git tag fixture && git branch -qD main && git stash list"
    command = f"git describe && git config 'odd.a \"b\".c' && {changes} && git commit -q --allow-empty -m x"
    for _ in "12":  # the second time, the tag is gone again
        result = project.test({}, f"rm -f {root}/../hook-ran; {command} && test ! -e {root}/../hook-ran")
        assert result.ok and result.output.startswith("v1-1-g") and 'say "x"\\\ny' in result.output
    assert state(root) == before


@with_mounts
def test_a_minimal_sandbox_gets_no_copy_of_the_users_git_settings(project):
    git(project.root, "remote", "add", "origin", "https://sample-token@example.invalid/shop")
    command = "git config --list; grep -r sample-token $(cut -c9- .git)"
    assert "sample-token@" in project.test({}, command).output
    assert "sample-token@" not in project.test({}, command, policy=SandboxPolicy.of("bwrap-minimal")).output


@with_mounts
@pytest.mark.parametrize("backend", ["tree", "bwrap"])
def test_a_hook_sees_staged_changes_and_is_the_main_checkouts(project, backend):
    project.script(hook := project.root / "hooks/pre-commit", "git diff --cached --name-only")
    head, policy = commit(project.root, {}), SandboxPolicy.of(backend)
    result = project.test(
        {"hooks/pre-commit": "#!/bin/sh\n"},
        f"{hook}",
        head=head,
        originals=(hook,),
        policy=policy,
        must_find_tests=False,
    )
    assert result.ok and result.runs[0].stdout_tail == "hooks/pre-commit\n"


@on_every_system
@pytest.mark.parametrize("checked_out", [True, False])
def test_submodules_have_their_own_git_too(project, tmp_path, checked_out):
    root = project.root
    git(root, "config", "--global", "protocol.file.allow", "always")
    git(tmp_path, "clone", "-q", "repo", "library")
    git(root, "submodule", "add", "-q", tmp_path / "library", "lib")
    commit(root, {})
    if not checked_out:
        git(root, "submodule", "deinit", "-q", "lib")
    project.set(setup="git submodule update --init")
    before = state(root), (root / ".git/modules/lib/config").read_text()
    for files in ({}, {"a": ""}):
        assert project.test(files, "test -f lib/README.md && git -C lib config user.name Fixture").ok
    assert (state(root), (root / ".git/modules/lib/config").read_text()) == before


@without_mounts
def test_a_submodule_that_stays_empty_is_not_a_pass(project, tmp_path):
    root = project.root
    git(tmp_path, "clone", "-q", "repo", "library")
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib")
    git(root, "update-index", "--cacheinfo", f"160000,{commit(tmp_path / 'library', {'a': ''})},lib")
    git(root, "commit", "-qm", "Pulled, and not updated")
    result = project.test({}, "true")
    assert result.status == "not_verified" and "git submodule update" in result.mend


@on_every_system
def test_filters_and_large_files_work_in_the_tests_git(project, tmp_path):
    root = project.root
    project.script(tmp_path / "crypt", 'test -f "$(git rev-parse --git-dir)/git-crypt/key" && tr a-z n-za-m')
    write(root, {".git/git-crypt/key": "sample"})
    for key, value in (("clean", tmp_path / "crypt"), ("smudge", tmp_path / "crypt"), ("required", "true")):
        git(root, "config", f"filter.git-crypt.{key}", value)
    git(root, "lfs", "install", "--local")
    attributes = "private filter=git-crypt\nlarge filter=lfs\n"
    commit(root, {".gitattributes": attributes, "private": "hello\n", "large": "data\n"})
    git(root, "worktree", "add", "-q", "--detach", "--no-checkout", tmp_path / "ann")
    shutil.copytree(root / ".git/git-crypt", root / ".git/worktrees/ann/git-crypt")
    git(tmp_path / "ann", "reset", "-q", "--hard")
    command = "cat private large && rm private large && git checkout -q . && cat private large"
    assert project.test({}, command).output.split() == ["hello", "data"] * 2


@on_every_system
@pytest.mark.parametrize("step", ["setup", "test"])
def test_an_install_does_not_repoint_the_users_environment(project, step):
    site = project.editable()
    if step == "setup":
        project.set(
            setup='cd "$VIRTUAL_ENV"/lib/*/site-packages && echo "$OLDPWD/src" > __editable__.shop-1.pth'
        )
    install = f'echo "$PWD/src" > {site}/__editable__.shop-1.pth' if step == "test" else "true"
    assert project.test(GOOD, f"{install}; python check.py").ok
    assert (site / "__editable__.shop-1.pth").read_text() == f"{project.root}/src\n"


@without_mounts
@pytest.mark.parametrize("defining", ["requirements.txt", "web/package.json", "install.sh", "needs.list"])
def test_kept_folders_last_only_while_what_defines_them_is_unchanged(project, defining):
    install = "mkdir -p .venv && echo >> .venv/installs # of needs.list\n"
    commit(project.root, {".gitignore": ".venv", "install.sh": install, "needs.list": "a"})
    project.set(setup="sh install.sh")
    trees = ({}, {"app.py": ""}, {defining: f"{install}# more\n"}, {"app.py": ""})
    assert [int(project.test(files, "wc -l < .venv/installs").output) for files in trees] == [1, 2, 1, 1]


@without_mounts
def test_the_checkout_has_its_own_name_ports_and_stack_and_is_torn_down(project, tmp_path):
    project.monkeypatch.setenv("COMPOSE_PROJECT_NAME", "users")
    note = f"$INTERLOCK_AGENT $INTERLOCK_PORT $COMPOSE_PROJECT_NAME >> {tmp_path}/seen"
    project.set(setup=f"echo setup {note}", teardown=f"echo teardown {note}; false")
    assert project.test({}, f"echo test {note}; false").status == "failed"
    steps, *values = zip(*map(str.split, (tmp_path / "seen").read_text().splitlines()), strict=True)
    (_,), (port,), (stack,) = map(set, values)
    assert steps == ("setup", "test", "teardown")
    assert int(port) > 1024 and stack not in ("users", project.root.name)


@without_mounts
def test_node_with_no_tests_is_not_a_pass(project):
    assert project.test({}, "node --test").reason.endswith("found no tests")
    assert project.test({"a.test.js": "require('node:test')('adds', () => {})"}, "node --test").ok


@pytest.mark.parametrize(
    ("none", "some"),
    [
        ("ℹ tests 0\nℹ pass 0", "ℹ pass 2"),
        ("\x1b[33m3 skipped\x1b[0m in 0.01s", "1 passed, 3 skipped in 0.01s"),
        ("\n  0 passing (1ms)", "  3 passing (1ms)"),
        ("0 examples, 0 failures", "1 example, 0 failures"),
        ("[INFO] No tests to run.", "[INFO] Tests run: 4, Failures: 0"),
        ("running 0 tests\ntest result: ok. 0 passed", "test result: ok. 2 passed"),
    ],
)
def test_runners_that_ran_nothing_are_recognised(none, some):
    assert found_no_tests(CommandResult("", 0, stdout_tail=none))
    assert not found_no_tests(CommandResult("", 0, stdout_tail=f"{none}\n{some}"))


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("/usr/bin/python3: No module named pytest", "pytest"),
        ("ModuleNotFoundError: No module named 'shop.cart'", "shop.cart"),
        ("Error: Cannot find module '@scope/kit'", "@scope/kit"),
        ("Error: Cannot find module './cart'", "./cart"),
        (
            "[ERROR] Plugin org.shop:kit:2.6 or one of its dependencies could not be resolved",
            "org.shop:kit:2.6",
        ),
        ("error: failed to get `itoa` as a dependency of package `shop v0.1.0`", "itoa"),
        ("> Could not resolve all files for configuration ':compileClasspath'.", "files"),
        ("sh: 1: vitest: not found", "vitest"),
        ("make: cargo: No such file or directory", "cargo"),
        ("AssertionError: user: not found", ""),
    ],
)
def test_a_missing_dependency_is_told_from_a_fault_in_the_code(output, name):
    assert missing_dependency(CommandResult("", 1, stderr_tail=output)) == name


@without_mounts
def test_a_package_is_the_environments_fault_only_if_the_target_lacks_it_too(project):
    command = f"{sys.executable} -S app.py"
    lacks, works, fails = (project.test({"app.py": code}, command) for code in ("import dep", "", "1 / 0"))
    broken = lacks.broken_environment(lambda: lacks)
    assert broken.status == "not_verified" and "cannot find dep" in broken.reason and "setup" in broken.mend
    assert lacks.broken_environment(lambda: works) is fails.broken_environment(lambda: fails) is None
