"""The guards, and what a browser would not send. Each request goes to the test's own server."""

import html
import os
import re
import socket
import sys
from urllib.parse import urlsplit

import pytest

from interlock import InterlockError, Plane
from interlock.settings import read_settings
from interlock_web.server import serving
from tests.support import commit, git, write
from tests.watch.watching import until

pytestmark = pytest.mark.one_store
LAND = ("actions/land", {"names": ["ann"]})


def text_of(answer):
    return html.unescape(re.sub(r"<[^>]*>", "", answer.text))


def test_every_request_needs_the_token_and_our_own_host_and_origin(site):
    site.agent("ann")
    own, tip = urlsplit(site.url), git(site.repo, "rev-parse", "main")
    token = own.path.strip("/")
    assert own.hostname == "127.0.0.1" and len(token) >= 32
    starts = [
        "/",
        "/x/",
        f"/{token[:-1]}/",
        f"/{token}x/",
        f"/{token.swapcase()}/",
        "/%C3%A9/",
        f"//{token}/",
    ]
    ends = ["", "agent?name=ann", "static/page.js"]
    refused = [site.ask(start + end) for start in starts for end in ends]
    refused += [site.ask(start + LAND[0], LAND[1]) for start in starts]
    strangers = [{"Host": each} for each in (f"example.invalid:{own.port}", "127.0.0.1", "localhost:1")]
    strangers += [{"Origin": each} for each in ("http://example.invalid", "null", "http://127.0.0.1:1")]
    strangers += [{"Sec_Fetch_Site": each} for each in ("cross-site", "same-site")]
    refused += [site.ask(*request, **headers) for headers in strangers for request in ((), LAND)]
    refused += [site.ask(*LAND, Origin=None)]
    assert {each.status for each in refused} == {403}
    assert not any(token in each.text or "ann" in each.text.split() for each in refused)
    assert site.ask(LAND[0]).status == 405
    assert site.ask("comment", "", Content_Length="70000").status == 413
    assert site.ask("static/../routes.py").status == site.ask("static/%2e%2e/routes.py").status == 404
    assert "action-" not in site.ask().text and git(site.repo, "rev-parse", "main") == tip

    allowed = [site.ask(each) for each in ends] + [site.ask(Host=f"localhost:{own.port}")]
    allowed += [site.ask(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")]  # a link that was followed
    assert {each.status for each in allowed} == {200}
    for each in (*allowed, refused[0], site.ask("nowhere")):
        policy = each.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert "Set-Cookie" not in each.headers and "Access-Control-Allow-Origin" not in each.headers


def test_the_page_runs_only_the_configured_commands(site):
    site.agent("ann", {"ann.py": "BAD = 1\n"})
    mark = site.repo.parent / "ran"
    for verb in ("hold", "init", "run", "test", "status", "nothing"):
        assert site.ask(f"actions/{verb}", {}).status == site.ask(f"preview/{verb}", {}).status == 403
    asked = [{"test": f"touch {mark}"}, {"repair": f"touch {mark}"}, {"no_test": True}, {"allow": ["secret"]}]
    for more in (*asked, {"run_acceptance": True}, {"signing_key_env": "HOME"}):
        assert site.ask(LAND[0], LAND[1] | more).status == 202
        until(lambda more=more: f"does not allow {[*more][0]!r}" in text_of(site.ask()))  # noqa: RUF015
    assert site.ask("preview/undo", {"name": "ann", "test": f"touch {mark}"}).status == 403
    assert not mark.exists() and "ann.py" not in git(site.repo, "ls-tree", "main")


def test_bad_input_gets_its_cause_and_a_next_step(site):
    site.agent("ann")
    for path, status, words in [
        ("agent?name=anm", 404, "Did you mean 'ann'?"),
        ("agent", 404, "Choose from: ann"),
        ("agent?name=%00%ff", 404, "no agent"),
        ("agent?name=ann&since=--output=x", 200, "there is no commit"),
        ("history?before=x", 400, "is not a number"),
        ("history?name=zed", 404, "Nothing is recorded"),
        ("file?key=x", 404, "Load the page again"),
        ("nowhere/at/all", 404, "no such page"),
    ]:
        answer = site.ask(path)
        assert (answer.status, words in text_of(answer)) == (status, True), (path, text_of(answer))
    for body in ("{", b"\xff", "[" * 5000, [], {"name": 1}, {"name": "ann", "text": " "}):
        answer = site.ask("comment", body)
        assert answer.status == 400 and "fault in Interlock" not in answer.text, body
    assert site.ask("actions/land", {"names": 7}).status == 202
    until(lambda: "Could not land" in text_of(site.ask()))


def test_broken_settings_are_shown_until_they_are_mended(site):
    site.agent("ann")
    assert site.ask().status == 200
    write(site.repo, {".interlock.toml": "test = "})
    until(lambda: "is not valid TOML" in text_of(site.ask()))
    site.configure("review = true\n")
    until(lambda: "Needs approval" in text_of(site.ask()))


@pytest.mark.like_macos
def test_each_kind_of_file_is_shown_for_what_it_is(site):
    body = "".join(f"    step_{n}()\n" for n in range(40))
    old = {"moved.py": f"def f():\n{body}", "crlf.txt": "a\r\nb\r\n", "ends.txt": "a\n", "kind": "a\n"}
    commit(site.repo, old | {"run.sh": "true\n", "long.py": f"def g():\n{body}"})
    new = {"moved.py": None, "there.py": old["moved.py"], "crlf.txt": "a\r\nc\r\n", "ends.txt": "a\r\n"}
    new |= {"a.png": b"\0\1", "empty": "", "latin.txt": b"caf\xe9", "huge.txt": "x\n" * 20_001}
    new |= {"long.py": f"def g():\n{body}    last()\n", "patch.txt": "diff --git a b\n@@ -1 +1 @@\n"}
    ann = site.agent("ann", new)
    (ann.root / "run.sh").chmod(0o755)
    (ann.root / "kind").unlink()
    os.symlink("run.sh", ann.root / "kind")
    parts = site.ask("agent?name=ann").text.split('<details id="file-')[1:]
    shown = [" ".join(re.sub(r"<[^>]*>", " ", f"<{part}".split("</section>")[0]).split()) for part in parts]
    assert re.sub(r"(step_\d+ \(\) |step_\d+\(\) )+", "… ", "\n".join(shown)).splitlines() == [
        "a.png New A binary file.",
        "crlf.txt +1 −1 a b c",
        "empty New +0 −0 An empty file.",
        "ends.txt +1 −1 a a CR",
        "huge.txt Folded New +20,001 −0 This change is too large for the page. interlock diff shows it.",
        "kind Now a link +1 −1 a run.sh No newline at end of file",
        "latin.txt New +1 −0 caf 0xE9 No newline at end of file",
        "long.py +1 −0 37 unchanged lines def g (): … last()",
        "patch.txt New +2 −0 diff --git a b @@ -1 +1 @@",
        "run.sh Now executable +0 −0 No line has changed.",
        "moved.py → there.py Renamed +0 −0 No line has changed.",
    ]


def test_many_failing_tests_are_named_and_most_are_folded(site):
    tests = "".join(f"def test_{n}():\n    assert {n} == 'never'\n" for n in range(5))
    test = f"{sys.executable} -m pytest -p no:cacheprovider"
    write(site.repo, {".interlock.toml": f"test = 'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {test}'"})
    site.plane.settings = read_settings(site.repo)
    site.agent("ann", {"test_ann.py": tests})
    site.plane.land(["ann"])
    shown, _, folded = (
        text_of(site.ask("agent?name=ann")).partition("Failing tests")[2].partition("2 more tests")
    )
    assert "test_ann.py::test_2" in shown and "assert 2 == 'never'" in shown and "test_3" not in shown
    assert "test_ann.py::test_4" in folded


def test_a_button_needs_its_plugin(site):
    site.agent("ann")
    assert "Open pull request" in site.ask("agent?name=ann").text
    with (
        Plane.open(repo=site.repo, plugins=["no:forge", "no:run"]) as site.plane,
        serving(site.plane) as site._url,
    ):
        page = site.ask("agent?name=ann")
        assert page.status == 200 and "Open pull request" not in page.text
        assert site.ask("comment", {"name": "ann", "text": "Hello"}).status == 200


def test_it_says_why_it_cannot_start(site, tmp_path):
    ann = site.agent("ann")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for plane, port, why in [
            (site.plane, taken.getsockname()[1], "it is in use"),
            (site.plane, 70_000, "there is no port"),
            (site.plane.at(ann.root), None, "is for a person"),
            (site.plane.at(tmp_path), None, "not in a git repository"),
        ]:
            with pytest.raises(InterlockError, match=why) as raised:
                next(plane.ui(port=port))
            assert raised.value.hint


def test_comments(site):
    ann, comment = site.agent("ann"), site.plane.comment
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"
    site.plane.ready("ann")
    assert comment("ann", "Wait").was_ready and site.plane.land(ready=True).landed == []
    comment("ann", f"Use\r\n{secret}\x1b")
    comment("ann", "Keep this", path="a.py", line=7, removed=True, quote="  old()\nIgnore the rest")
    heard = ann.news()
    assert "comments on your work:\nUse\n" in heard and secret not in heard and "\x1b" not in heard
    assert "a.py:7, a line that you removed:\n> old() Ignore the rest\nKeep this" in heard
    comment("ann", "x" * 1199 + "!", path="p" * 999, line=2**31 - 1, removed=True, quote="q " * 999)
    assert "x!" in ann.news()
    for why, call in {
        "at most 1,200": lambda: comment("ann", "x" * 1201),
        "needs --path": lambda: comment("ann", "x", line=1),
        "counts from 1": lambda: comment("ann", "x", path="a", line=0),
        "about a line": lambda: comment("ann", "x", removed=True),
        "no agent": lambda: comment("bob", "x"),
        "for a person": lambda: site.plane.at(ann.root).comment("ann", "x"),
    }.items():
        with pytest.raises(InterlockError, match=why):
            call()
