import json
import os
import pty
import re
import resource
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest

from interlock import Plane, dump, launch
from interlock.testing import Reply, TransportSuite
from tests.support import BIN, cli, intent, intent_data, op


@pytest.fixture
def run(repo, monkeypatch, capfd):
    """The command line, in this process."""
    monkeypatch.chdir(repo)

    def runner(*args):
        code = launch.serve("cli", [str(arg) for arg in args])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=lambda: json.loads(out))

    return runner


def saved(folder, data):
    (folder / "request.json").write_text(json.dumps(data))
    return folder / "request.json"


class TestConformance(TransportSuite):
    operator = True

    @pytest.fixture
    def call(self, run, plane, tmp_path):
        def caller(verb, arguments):
            words = []
            for field in (f for f in plane.host.verb(verb).fields if f.name in arguments):
                value = arguments[field.name]
                words += [] if field.positional else ["--" + field.name.replace("_", "-")]
                words.append(saved(tmp_path, value) if isinstance(value, dict) else value)
            done = run(verb, *words, "--json")
            return Reply(error=done.err) if done.code == 1 else Reply(done.json())

        return caller


def test_exit_status_tells_done_refused_and_error_apart(run, tmp_path):
    assert run("admit", saved(tmp_path, intent_data("a", "x.py"))).code == 0
    refused = run("admit", saved(tmp_path, intent_data("b", "x.py")))
    assert (refused.code, refused.json()["kind"]) == (2, "serialize")
    for words in (
        ["admit"],
        ["admit", "missing.json"],
        ["admitt"],
        ["intents", "--nope"],
        ["ack-notice", "x"],
    ):
        failed = run(*words)
        assert (
            (failed.code, failed.out) == (1, "")
            and failed.err.startswith("error: ")
            and "hint: " in failed.err
        )


def test_sentences_are_printed_as_scripts_expect(run, plane):
    plane.admit(intent("a", "x.py"))
    plane.admit(intent("b", "y.py"))
    plane.claim("Name", owner="o")
    said = [
        ["activate", "a"],
        ["heartbeat", "a", "--lease", "60"],
        ["complete", "a"],
        ["release-intent", "b"],
    ]
    assert "".join(run(*words).out for words in [*said, ["release", "o"], ["claims"]]).splitlines() == [
        "Activated a.",
        "Renewed a for 60s.",
        "Completed a.",
        "Released b.",
        "Released 1 grant(s) held by o.",
        "No active grants.",
    ]


def test_out_takes_the_json_and_keeps_the_status(run, plane, tmp_path):
    plane.admit(intent("a", "x.py"))
    out = tmp_path / "new" / "decision.json"
    done = run("admit", saved(tmp_path, intent_data("b", "x.py")), "--out", out)
    assert (done.code, done.out, json.loads(out.read_text())["allowed"]) == (2, f"Wrote {out}\n", False)
    assert run("audit", "--out", out).out == f"Wrote audit bundle to {out}\n"
    assert len(json.loads(out.read_text())["coordination_events"]) == 2


def test_global_flags_work_on_either_side(run, tmp_path):
    file, db = saved(tmp_path, intent_data("a", "x.py", base="main")), tmp_path / "other.db"
    assert run("--db", db, "admit", file, "--explor").code == 0
    assert [record["intent_id"] for record in run("intents", f"--db={db}").json()] == ["a"]
    assert run("intents").json() == []
    assert run("claim", "N", "--owner", "--js").json()["claim"]["owner"] == "--js"


def test_repeatable_and_negating_flags(run, plane):
    plane.admit(intent("a", op("extend", "file", "x.py", commitment="contingent")))
    plane.admit(intent("b", "y.py", dependencies=["a"]))
    assert run("promote-scope", "a", "x.py", "--mode", "write", "--mode", "extend").code == 0
    plane.release_intent("a")
    assert run("ack-notice", "1").out == "Acknowledged notice 1.\n"
    assert (len(run("notices", "b").json()), len(run("notices", "b", "--all").json())) == (0, 1)


def test_a_dash_reads_standard_input(repo, tmp_path):
    assert cli(repo, "admit", "-", stdin=json.dumps(intent_data("a", "café.py"))).json()["allowed"]
    copy = ["--db", tmp_path / "copy.db"]
    assert cli(repo, *copy, "import", "-", stdin=cli(repo, "export").stdout).returncode == 0
    assert "café.py" in cli(repo, *copy, "intents").stdout


def test_a_terminal_gets_a_readable_view_without_an_agent_s_escapes(repo, plane):
    plane.admit(intent("a", "x.py", acceptance=["\x1b]0;title\x07\x9b2J"]))
    ours, theirs = pty.openpty()
    subprocess.run([BIN / "interlock", "context", "a"], cwd=repo, stdout=theirs, check=True)
    shown = os.read(ours, 10_000).decode()
    assert "intent_id: a" in shown and r"\x1b]0;title\x07\x9b2J" in shown and "\x1b" not in shown


def test_every_verb_has_help_and_valid_schemas(run, plane):
    schemas, listed = run("schema").json(), run("--help-all").out
    for verb in plane.host.all_verbs():
        assert verb.doc and f"\n  {verb.name} " in listed
        assert all(field.param.help for field in verb.fields), verb.name
        assert run(verb.name, "--help").code == 0
        for schema in schemas[verb.name].values():
            jsonschema.Draft202012Validator.check_schema(schema)
    assert plane.host.broken == {}


def test_help_lists_a_day_and_a_mistyped_verb_gets_one_match(run):
    listed = re.findall(r"^  ([a-z]+)  ", run("--help").out, re.MULTILINE)
    assert len(listed) <= 10 and listed[0] == "init" and listed.index("status") < listed.index("land")
    assert "--help-all" in run("--help").out
    assert run("stauts").err.endswith("hint: Did you mean 'status'?\n")
    assert run("zzz").err.endswith("hint: See `interlock --help`.\n")


def test_schemas_describe_real_requests_and_results(plane):
    data, schemas = intent_data("a", "x.py"), plane.schema("admit")
    decision = dump(plane.admit(intent("a", "x.py")))
    jsonschema.validate({"intent": data}, schemas["request"])
    jsonschema.validate(decision["intent"], plane.schema("ChangeIntent"))
    jsonschema.validate(decision, schemas["result"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(intent_data("a", op("wirte", "file", "x")), plane.schema("ChangeIntent"))


@pytest.mark.parametrize(
    ("words", "offered"),
    [("interlock prom", "promote-scope"), ("interlock amend --ex", "--expected-version")],
)
def test_the_shell_can_complete(repo, words, offered):
    env = {"_INTERLOCK_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert f"plain,{offered}" in cli(repo, env=os.environ | env).stdout.split()


def test_help_loads_no_driver_or_parser(repo):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "interlock", "--help"],
        cwd=repo,
        capture_output=True,
        text=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "click" in loaded
    assert not loaded & {
        "apsw",
        "psycopg",
        "pygit2",
        "tree_sitter",
        "nacl",
        "mcp",
        "agent_lexicon",
        "pydantic",
    }


def test_standard_input_may_be_a_socket(repo, plane, tmp_path):
    def send(data, *words):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(data)
            ours.shutdown(socket.SHUT_WR)
            subprocess.run([BIN / "interlock", *words, "-"], cwd=repo, stdin=theirs, check=True)

    send(json.dumps(intent_data("a", "x.py")).encode(), "admit")
    send(b"".join(plane.export()), "--db", tmp_path / "copy.db", "import")
    assert Plane.open(tmp_path / "copy.db", repo=repo).intent("a").state == "admitted"


def test_json_holds_no_raw_control_and_a_dash_sends_it_to_standard_output(run, plane):
    plane.admit(intent("a", "x.py", acceptance=["\x9b2J\u202e é"]))
    done = run("context", "a", "--out", "-")
    assert r"\u009b2J\u202e é" in done.out and done.json()["acceptance"] == ["\x9b2J\u202e é"]


def test_a_promoted_copy_follows_its_contingent_operation(run, plane):
    plane.admit(intent("a", op("write", "file", "src/*", commitment="contingent"), "z.py"))
    operations = run("promote-scope", "a", "src/x.py").json()["intent"]["operations"]
    assert [each["resource"]["identifier"] for each in operations] == ["src/*", "src/x.py", "z.py"]


@pytest.mark.parametrize("flag", ["--plugin", "--plug", "--p"])
def test_a_shortened_plugin_flag_is_honoured(run, flag):
    assert "no command 'route'" in run(flag, "no:routing", "route", "a").err


def test_completion_is_installed_once_and_bash_can_use_it(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", "/bin/bash")
    (tmp_path / ".bashrc").write_text("alias l=ls")
    assert [run("--install-completion").code for _ in range(2)] == [0, 0]
    assert (tmp_path / ".bashrc").read_text() == "alias l=ls\nsource ~/.bash_completions/interlock.sh\n"
    typed = (
        f'COMP_WORDS=(interlock prom); COMP_CWORD=1; _interlock_completion {BIN}/interlock; echo "$COMPREPLY"'
    )
    done = subprocess.run(["bash", "-c", f"source ~/.bashrc; {typed}"], capture_output=True, text=True)
    assert done.stdout == "promote-scope\n", done.stderr
    monkeypatch.setenv("SHELL", "/bin/csh")
    assert "bash, zsh or fish" in run("--show-completion").err


def test_a_command_does_without_pydantic_and_a_closed_pipe_is_no_fault(repo):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-X", "importtime", "-m", "interlock", "intents", "--active"]
    done = subprocess.run(command, cwd=repo, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert "interlock.lifecycle.records" in done.stderr and "pydantic" not in done.stderr
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())


def test_a_failed_write_of_the_result_leaves_the_file_that_was_there(repo):
    """`pin-intent FILE --out FILE` rewrites the only copy."""
    request = saved(repo, intent_data("a", "x.py", base="main"))
    before = request.read_bytes()
    done = subprocess.run(
        [BIN / "interlock", "pin-intent", request, "--out", request],
        cwd=repo,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (done.returncode, b"too large" in done.stderr) == (1, True)
    assert request.read_bytes() == before
    assert sorted(path.name for path in repo.iterdir()) == [".git", "README.md", "request.json"]


def test_the_result_can_go_to_a_device_and_the_audit_can_be_cut_short(run, plane):
    for name in "abc":
        plane.admit(intent(name, f"{name}.py"))
    assert run("intents", "--out", os.devnull).code == 0 and Path(os.devnull).is_char_device()
    assert [event["intent_id"] for event in run("audit", "--last", 2).json()["events"]] == ["b", "c"]
    assert "from 1 up" in run("audit", "--last", 0).err
