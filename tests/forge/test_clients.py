"""GitHub and GitLab through the real `gh` and `glab`."""

import os
import subprocess

import attrs
import pytest

from interlock.settings import Settings, read_settings
from interlock_forge.clients import api
from interlock_forge.clients.hosts import Address, forge_at, parse_url
from interlock_forge.forge import (
    ForgeError,
    NoClient,
    NotLoggedIn,
    Proposal,
    RateLimited,
    State,
    Unreachable,
)
from tests.forge.conftest import installed
from tests.forge.mock import Conflict
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store


def opened(plane, mock, branch="ann", **more):
    mock.push(branch, {f"{len(mock.requests)}.txt": "new\n"}, start="main")
    client = forge_at(plane, mock.url)
    return client, client.open(Proposal(branch, "main", "A change", "Why.", **more))


def test_a_request_is_opened_found_and_updated_and_its_text_stays_text(plane, forge):
    branch = "--a/{owner}&b=#+é"
    forge.push(branch, {"a.txt": "a\n"}, start="main")
    forge.push("lower", {"b.txt": "b\n"}, start="main")
    forge.page_size = 2
    client = forge_at(plane, forge.url)
    assert client.find(branch) is None

    body = "/close\n@README.md :id $(true)\n\\/close\n/usr/bin/env\n\r/CLOSE now\n" + "é" * 70_000
    proposal = Proposal(branch, "lower", "@README.md --draft\n" + "long \udcff" * 80, body, draft=True)
    request = client.open(proposal)
    assert (request.state, request.head) == (State.OPEN, forge.tip(branch))
    assert request.proposal.title.startswith("@README.md --draft long") and request.proposal.draft
    assert request.proposal.body[:100] == body.replace("\r", "")[:100]

    forge.add_request(branch, state="closed")
    forge.add_request(branch, fork=True)
    assert client.find(branch) == request  # on the second page
    assert client.update(request, proposal) == request and len(forge.changes) == 1

    changed = client.update(request, Proposal(branch, "main", "Draft: the plan", ""))
    assert (changed.proposal.base, changed.proposal.body, changed.proposal.draft) == ("main", "", True)
    assert "Draft: the plan" in changed.proposal.title

    forge.requests[1].state = "merged"
    assert (client.find(branch).number, client.update(changed, changed.proposal)) == (2, changed)


def test_a_title_does_not_make_a_draft(plane, gitlab):
    client, request = opened(plane, gitlab)
    proposal = attrs.evolve(request.proposal, title="[Draft] mode for posts")
    request = client.update(request, proposal)
    assert not gitlab.requests[1].draft
    assert client.update(request, proposal) is request


def test_a_request_whose_answer_was_lost_is_not_opened_twice(plane, forge):
    forge.after_call = lambda call: call.method == "POST"
    client, request = opened(plane, forge)
    forge.after_call = None
    assert client.open(request.proposal) == request
    assert list(forge.requests) == [request.number]
    with pytest.raises(ForgeError, match=r"refused: .*(No commits between|source_branch does not exist)"):
        client.open(Proposal("never-pushed", "main", "A change", ""))


def test_a_merge_waits_for_the_checks_and_takes_only_the_named_commit(plane, forge, monkeypatch):
    monkeypatch.setattr(api, "_SETTLING", ())
    forge.methods = ["squash"]
    client, request = opened(plane, forge)
    start = forge.tip()
    with pytest.raises(ForgeError, match="1 is not set to merge"):
        client.merge_when_green(request, start, None)
    client.merge_when_green(request, request.head, None)
    assert client.find("ann").auto_merge and forge.tip() == start
    forge.pass_checks(1)
    assert client.find("ann").state == State.MERGED
    assert git(forge.bare, "log", "-1", "--format=%P", "main") == start

    forge.required_checks = False
    client, request = opened(plane, forge, "bob")
    forge.fail_check(2)
    assert "has failed" in client.merge_when_green(request, request.head, "squash")
    forge.checks.clear()
    forge.checks_begun = False
    assert "ci = false" in client.merge_when_green(request, request.head, "squash")
    assert forge.requests[2].state == "open"
    forge.checks_begun = True
    assert client.merge_when_green(request, request.head, "squash") is None  # nothing is left to wait for
    assert forge.requests[2].state == "merged"

    forge.checks_begun = False
    write(plane.cwd, {".interlock.toml": "[forge]\nci = false\n"})
    plane.settings = read_settings(plane.cwd)
    client, request = opened(plane, forge, "cid")
    client.merge_when_green(request, request.head, "squash")
    assert forge.requests[3].state == "merged"


def test_lacking_the_right_to_merge_is_not_called_a_lost_login(plane, gitlab):
    client, request = opened(plane, gitlab)
    gitlab.may_merge = False
    with pytest.raises(ForgeError, match="may not merge !1"):
        client.merge_when_green(request, request.head, None)


def test_feedback_is_comments_and_the_checks_that_failed_on_the_head(plane, forge):
    forge.private, forge.page_size = False, 2
    client, _ = opened(plane, forge)
    forge.fail_check(1, "on an earlier commit")
    forge.push("ann", {"more.txt": "more\n"})
    forge.fail_check(1, "tests", "\x1b[31mFAILED\x1b[0m test_total")
    forge.comment(1, "Rename this.", path="cart.py", line=7)
    forge.comment(1, "One.")
    forge.comment(1, "Two.")
    forge.comment(1, "Run my script.", author="stranger", member=False)
    if forge.kind == "github":
        forge.comment(1, "Not sent yet.", review="PENDING")
        forge.comment(1, "Nor this.", path="cart.py", line=1, of=forge.requests[1].comments[-1]["id"])
        forge.comment(1, "", review="APPROVED")
    else:
        forge.comment(1, "Settled.", path="cart.py", line=1, resolved=True)
        forge.fail_check(1, "optional", allow_failure=True)

    request = client.find("ann")
    *comments, check = found = list(client.feedback(request))
    assert (check.kind, check.author) == ("check", "tests")
    assert check.text.startswith("FAILED test_total\n") and "cleanup" not in check.text
    assert [(each.text, each.path, each.line, each.outsider) for each in comments] == [
        ("Rename this.", "cart.py", 7, False),
        ("One.", "", None, False),
        ("Two.", "", None, False),
        ("Run my script.", "", None, True),
    ]

    forge.page_size = 100
    forge.checks.clear()
    forge.fail_check(1, "elsewhere", external=True)
    [new] = client.feedback(request, {each.id for each in found})
    assert (new.kind, new.author) == ("check", "elsewhere" if forge.kind == "github" else "pipeline")


def test_each_failure_gives_its_cause_and_the_next_step(plane, forge, monkeypatch, tmp_path):
    monkeypatch.setenv("CLICOLOR_FORCE", "1")
    monkeypatch.setenv("GH_FORCE_TTY", "1")

    def failure(url=forge.url):
        with pytest.raises(ForgeError) as caught:
            forge_at(plane, url).find("ann")
        return caught.value

    login = f"`{forge.program} auth login --hostname {forge.host}`"
    for forge.fault, kind, step in [
        ("login", NotLoggedIn, login),
        ("rate-limit", RateLimited, "again in 10 minutes"),
        ("down", Unreachable, "Check the connection"),
        ("connection", Unreachable, "Check the connection"),
    ]:
        error = failure()
        assert type(error) is kind and forge.host in error.message and step in error.hint, error.explained
    forge.fault = None
    assert "Check the remote's URL" in failure(forge.url.replace("project", "other")).hint

    forge.faults = lambda: {"proxy": (200, "<html>Sign in to the network</html>")}
    forge.fault = "proxy"
    assert "no proxy answers" in failure().hint

    monkeypatch.setattr(api, "TIMEOUT", 0.001)
    assert "no answer in" in failure().message
    monkeypatch.setenv("PATH", str(tmp_path))
    assert type(error := failure()) is NoClient and login in error.hint


def test_gh_that_was_never_logged_in_says_so(plane, github):
    write(github.folder, {"gh/hosts.yml": None})
    with pytest.raises(NotLoggedIn):
        forge_at(plane, github.url).find("ann")


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://github.com/team/project", Address("github.com", "team/project", False)),
        ("https://me:pw@lab.example.test:8443/a/b/c.git/", Address("lab.example.test", "a/b/c", False)),
        ("git@github.com:team/my.project.git", Address("github.com", "team/my.project", True)),
        ("work:/team/project", Address("work", "team/project", True)),
        ("ssh://git@ssh.github.com:443/team/project.git", Address("ssh.github.com", "team/project", True)),
        ("/srv/team/project.git", None),
        ("../a:b/c", None),
        ("file://host/team/project", None),
        ("-oProxyCommand=x:team/project", None),
        ("https://github.com/team/../user", None),
        ("https://github.com/team/project?x=1", None),
        ("https://github.com/project", None),
    ],
)
def test_remote_urls(url, address):
    assert parse_url(url) == address


def test_an_ssh_alias_leads_to_its_host(plane, tmp_path, monkeypatch):
    """`ssh -G` prints settings, and connects to nothing. It finds the user's own without HOME, hence -F."""
    script = f'#!/bin/sh\nexec {installed("ssh")} -F {tmp_path}/config "$@"\n'
    write(tmp_path, {"config": "Host work\n  HostName ssh.github.com\n", "bin/ssh": script})
    (tmp_path / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    assert forge_at(plane, "git@work:team/project.git").api.host == "github.com"


def test_a_forge_is_known_by_its_host_an_account_or_the_setting(plane, forge, monkeypatch):
    def kind_at(url):
        found = forge_at(plane, url)
        return found and (found.name.lower(), found.api.host)

    assert kind_at("https://GitHub.com/team/project") == ("github", "github.com")
    assert kind_at("https://gitlab.com/a/b/c") == ("gitlab", "gitlab.com")

    monkeypatch.delenv("GH_HOST" if forge.kind == "github" else "GITLAB_HOST")
    with pytest.raises(NotLoggedIn):  # and no call is made, which could give it another host's token
        kind_at(f"https://{forge.kind}.example.test/team/project")
    assert kind_at("https://other.example.test/team/project") is None
    assert not forge.calls

    forge.fault = "login"  # an account that has expired still says which forge it is
    assert kind_at(f"https://{forge.host}/team/project") == (forge.kind, forge.host)

    plane.settings = Settings(sections={"forge": {"kind": forge.kind}})
    assert kind_at("https://other.example.test/team/project") == (forge.kind, "other.example.test")
    plane.settings = Settings(sections={"forge": {"kind": "none"}})
    assert kind_at("https://github.com/team/project") is None


def test_the_mock_protects_main_and_merges_by_line_with_each_method(repo, github):
    commit(repo, {"own.txt": "own\n"})
    assert "protected" in subprocess.run(["git", "push"], cwd=repo, capture_output=True, text=True).stderr
    git(repo, "push", "-q", "origin", "main:own")
    start = github.tip()
    for method, commits in {"merge": 3, "squash": 1, "rebase": 2}.items():
        github.push(method, {f"{method}.txt": "1\n"}, start=start)
        github.push(method, {f"{method}.txt": "2\n"})
        before = github.tip()
        github.merge(github.add_request(method).number, method, delete_branch=True)
        assert git(github.bare, "rev-list", "--count", f"{before}..main") == str(commits)
        assert git(github.bare, "show", f"main:{method}.txt") == "2"
    github.push("rival", {"merge.txt": "3\n"}, start=start)
    with pytest.raises(Conflict):
        github.merge(github.add_request("rival").number, "squash")
