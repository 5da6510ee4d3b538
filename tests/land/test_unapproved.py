"""Ways by which work that needs a person could reach the target with nobody asked."""

import pytest

from interlock.settings import read_settings
from tests.land.test_approval import CHECK, TOKEN, on_main
from tests.support import commit, git, write


@pytest.fixture(autouse=True)
def project(repo, plane):
    commit(repo, {"app.py": "x = 1\n", ".interlock.toml": CHECK})
    plane.settings = read_settings(repo)


def branch(repo, name, files):
    git(repo, "checkout", "-qb", name, "main")
    commit(repo, files)
    git(repo, "checkout", "-q", "main")


def test_work_that_conflicted_only_with_held_work_is_asked_about_too(repo, land):
    for name in "abc":
        branch(repo, name, {".env": f"KEY={name}\n"})
    assert [each.reasons for each in land(*"abc").values()] == [("secret",)] * 3
    assert ".env" not in on_main(repo)


def test_work_that_failed_only_with_held_work_meets_the_commit_hook(repo, start, land):
    write(repo, {".git/hooks/pre-commit": "#!/bin/sh\n! git diff --cached | grep -q DO_NOT\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    start("ann", {".env": "A=b\n"})
    start("bob", {"b.txt": "DO_NOT_COMMIT\n"})
    results = land("ann", "bob", test="test ! -e .env || test ! -e b.txt")
    assert (results["ann"].reasons, results["bob"].reasons) == (("secret",), ("commit-hook",))


def test_agents_that_borrowed_from_each_other_are_still_asked(plane, repo, start, land):
    ann, bob = start("ann", {".env": "A=b\n"}), start("bob", {"b.txt": "b"})
    plane.at(bob).sync(with_=["ann"])
    plane.at(ann).sync(with_=["bob"])
    assert land("ann", "bob")["ann"].reasons == ("secret",)
    assert ".env" not in on_main(repo)
    assert ".env" in [each.path for each in plane.diff("ann").files]
    assert plane.status().agents[0].needs_approval == ("secret",)
    plane.approve("ann")
    assert not plane.status().agents[0].needs_approval
    assert all(each.landed for each in land("ann", "bob").values())


def test_a_plain_branch_answers_for_the_borrowed_work_in_it(plane, repo, start, land):
    start("ann", {".env": "A=b\n"})
    plane.at(bob := start("bob")).sync(with_=["ann"])
    commit(bob, {"b.txt": "b"})
    git(repo, "branch", "copy", "interlock/bob")
    assert land("copy")["copy"].reasons == ("secret",)
    assert [each.path for each in plane.diff("copy").files] == [".env", "b.txt"]


def test_a_secret_that_a_squash_left_out_does_not_land_with_later_work(repo, start, land):
    commit(ann := start("ann"), {"a.py": f'KEY = "{TOKEN}"\n'})
    commit(ann, {"a.py": "KEY = None\n"})
    git(repo, "merge", "--squash", "interlock/ann")
    git(repo, "commit", "-m", "Add a")
    write(ann, {"more.txt": "more"})
    assert land("ann")["ann"].reasons == ("secret",)


def test_a_secret_that_a_person_squashed_in_is_not_asked_about_again(repo, start, land):
    commit(ann := start("ann"), {"a.py": f'KEY = "{TOKEN}"\n', ".env": "A=b\n"})
    git(repo, "merge", "--squash", "interlock/ann")
    git(repo, "commit", "-m", "Add a")
    write(ann, {"more.txt": "more"})
    assert land("ann")["ann"].landed


def test_a_secret_in_a_commit_message_needs_approval(start, land):
    git(start("ann", {"a.txt": "a"}), "commit", "--allow-empty", "-m", f"Log in\n\nTry {TOKEN}")
    result = land("ann")["ann"]
    assert result.reasons == ("secret",) and "message" in result.reason and TOKEN not in repr(result)


def test_a_secret_that_is_only_in_lent_work_can_be_mended_as_the_hint_says(plane, repo, start, land):
    ann = start("ann", {".env": "A=b\n", "a.txt": "a"})
    plane.at(bob := start("bob")).sync(with_=["ann"])
    write(ann, {".env": None})
    assert "bob must run `interlock sync --without ann`" in land("ann")["ann"].hint
    plane.at(bob).sync(without=["ann"])
    assert land("ann")["ann"].landed
    assert not git(repo, "log", "--full-history", "main", "--", ".env")
