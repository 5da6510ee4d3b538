"""Drive a real coding agent into a conflict, with a scripted model, and check what that model is told.

    python tests/hooks/drive_host.py claude|codex|gemini PATH/TO/EXECUTABLE

Needs bubblewrap. The host runs with an empty environment, a throwaway home, a dummy key and telemetry off,
in a network namespace that has only loopback. Its script: read a file, make an edit that conflicts with
alice's, run the command that the denial offers, and redo the edit on top. Then both agents land.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BIN = Path(sys.executable).parent
SOURCE = "def total(items):\n    return sum(items)\n"
BASE, ALICE, BOB = "    return sum(items)", "    return max(items)", "    return min(items)"
REDONE = "    return max(items, default=0)"
SYNC = "interlock sync --with alice"


def run(folder, *command, stdin="", **env):
    done = subprocess.run(
        command, cwd=folder, input=stdin, env=os.environ | env, capture_output=True, text=True, timeout=240
    )
    if done.returncode:
        sys.exit(f"{command} gave {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def serve(reply):
    """A model on loopback that streams the events of `reply(request)`. Gives its URL and the requests."""
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in reply(requests[-1]):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}", requests


def within(data, wanted):
    """Every object in some JSON that `wanted` accepts."""
    if isinstance(data, dict) and wanted(data):
        yield data
    elif isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from within(value, wanted)


def claude(executable, file, home):
    calls = [
        ("Read", {"file_path": str(file)}),
        ("Edit", {"file_path": str(file), "old_string": BASE, "new_string": BOB}),
        ("Bash", {"command": SYNC}),
        ("Read", {"file_path": str(file)}),
        ("Edit", {"file_path": str(file), "old_string": ALICE, "new_string": REDONE}),
    ]

    def results(request):
        return [each["content"] for each in within(request["messages"], lambda d: "tool_use_id" in d)]

    def reply(request):
        step = len(results(request)) if request.get("tools") else len(calls)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if step < len(calls):
            block = {"type": "tool_use", "id": f"toolu_{step}", "name": calls[step][0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(calls[step][1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{step}", "type": "message", "role": "assistant", "content": [], "usage": usage}
        ending = {"stop_reason": "tool_use" if step < len(calls) else "end_turn"}
        return [
            {"type": "message_start", "message": message | {"model": request["model"]}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]

    url, requests = serve(reply)
    run(
        file.parent,
        *(executable, "-p", "Use the least item.", "--allowedTools", "Read,Edit,Bash"),
        *("--permission-mode", "acceptEdits"),
        ANTHROPIC_BASE_URL=url,
        ANTHROPIC_API_KEY="dummy",
        CLAUDE_CONFIG_DIR=str(home / "claude"),
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_TELEMETRY="1",
    )
    return max(map(results, requests), key=len)


def codex(executable, file, home):
    def shell(command):
        return {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": command})}

    def patch(old, new):
        text = f"*** Begin Patch\n*** Update File: {file.name}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return {"type": "custom_tool_call", "name": "apply_patch", "input": text}

    calls = [shell(f"cat {file.name}"), patch(BASE, BOB), shell(f"{BIN}/{SYNC}"), patch(ALICE, REDONE)]

    def results(request):
        return [each["output"] for each in request["input"] if each.get("type", "").endswith("_output")]

    def reply(request):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if (step := len(results(request))) < len(calls):
            item = calls[step] | {"call_id": f"call_{step}"}
        return [
            {"type": "response.created", "response": {"id": f"r{step}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"r{step}"}},
        ]

    url, requests = serve(reply)
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(
        'model = "gpt-5.5"\nmodel_provider = "scripted"\nsandbox_mode = "danger-full-access"\n'
        "[analytics]\nenabled = false\n"
        f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\nenv_key = "DUMMY_KEY"\n'
        f'[projects."{home.parent / "shop"}"]\ntrust_level = "trusted"\n'
    )
    # A person trusts hooks in /hooks; a run with no terminal has only this flag.
    run(
        file.parent,
        executable,
        "exec",
        "--dangerously-bypass-hook-trust",
        "Use the least item.",
        DUMMY_KEY="x",
    )
    return max(map(results, requests), key=len)


def gemini(executable, file, home):
    def replace(old, new):
        args = {"file_path": str(file), "old_string": old, "new_string": new, "instruction": "Change it."}
        return {"functionCall": {"name": "replace", "args": args}}

    parts = [
        {"functionCall": {"name": "read_file", "args": {"file_path": str(file)}}},
        replace(BASE, BOB),
        {"functionCall": {"name": "run_shell_command", "args": {"command": SYNC}}},
        replace(ALICE, REDONE),
        {"text": "Done."},
    ]
    with (home / "responses.jsonl").open("w") as script:
        for part in parts:
            candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
            turn = {"method": "generateContentStream", "response": [{"candidates": [candidate]}]}
            print(json.dumps(turn), file=script)
    (home / ".gemini").mkdir(exist_ok=True)
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "telemetry": {"enabled": False}}
    (home / ".gemini/settings.json").write_text(json.dumps(quiet))
    run(
        file.parent,
        *(executable, "-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", "Use the least item."),
        *("--fake-responses", str(home / "responses.jsonl")),
        GEMINI_API_KEY="dummy",
        GEMINI_CLI_HOME=str(home),
        GEMINI_CLI_TRUST_WORKSPACE="true",
    )
    # With no server to ask, the session's record shows what was sent back to the model.
    lines = [line for chat in home.glob(".gemini/tmp/*/chats/*") for line in chat.read_text().splitlines()]
    found = within([json.loads(line) for line in lines], lambda data: "functionResponse" in data)
    return list(
        {each["functionResponse"]["id"]: each["functionResponse"]["response"] for each in found}.values()
    )


def prepare(host, top):
    """Alice is started, and has made her edit. Bob's worktree comes from plain git."""
    shop = top / "shop"
    (top / "home/.gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    run(top, "git", "init", "-q", "-b", "main", "shop")
    (shop / "shop.py").write_text(SOURCE)
    run(shop, "git", "add", ".")
    run(shop, "git", "commit", "-qm", "Start")
    run(shop, "interlock", "init", "--agent", host, "--test", "true")
    alice = Path(json.loads(run(shop, "interlock", "start", "alice", "--json"))["path"])
    (alice / "shop.py").write_text(SOURCE.replace(BASE, ALICE))
    after = {"hook_event_name": "PostToolUse", "cwd": str(alice), "session_id": "a", "tool_name": "Bash"}
    run(alice, "interlock-hook", "claude", stdin=json.dumps(after))
    run(shop, "git", "worktree", "add", "-q", "../bob")
    return shop


def scenario(host, executable, top):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    shop = prepare(host, top)
    try:
        print(host, run(top, executable, "--version").strip())
        results = {"claude": claude, "codex": codex, "gemini": gemini}[host](
            executable, top / "bob/shop.py", top / "home"
        )
        for number, result in enumerate(results, 1):
            print(f"--- tool result {number}\n{result}")
        print("---\n" + run(shop, "interlock", "land", "alice", "bob"))
    finally:
        run(shop, "interlock-hook", "--stop")
    assert ALICE in str(results[1]) and SYNC in str(results[1]), "the model was not told of the conflict"
    assert (shop / "shop.py").read_text() == SOURCE.replace(BASE, REDONE), "the redone edit did not land"
    print(f"{host}: denied, told why, synced, and landed.")


def main(host, executable, top=None):
    if top:
        return scenario(host, executable, Path(top))
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        (top / "home").mkdir()
        path = [BIN, *(Path(found).parent for found in map(shutil.which, ("node", "git", "sh")) if found)]
        env = {"HOME": str(top / "home"), "PATH": os.pathsep.join(map(str, path))}
        isolated = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--proc", "/proc", "--die-with-parent"]
        again = [sys.executable, __file__, host, os.path.abspath(executable), top]
        return subprocess.run([*isolated, "--unshare-net", "--unshare-pid", *again], env=env).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
