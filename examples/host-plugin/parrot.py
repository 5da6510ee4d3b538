"""A made-up host with no model. Given `Write FILE: TEXT`, it asks its hooks, and writes that."""

import json
import re
import subprocess
import sys
from pathlib import Path


def hooks(event, **more):
    """Runs each hook in .parrot/settings.json, and gives their replies."""
    payload = json.dumps({"event": event, "cwd": str(Path.cwd()), "session_id": "only", **more})
    for hook in json.loads(Path(".parrot/settings.json").read_text())["hooks"].get(event, []):
        reply = subprocess.run(hook["command"], shell=True, input=payload, capture_output=True, text=True)
        yield json.loads(reply.stdout or "{}")


def main():
    for path, text in re.findall(r"Write (\S+): (.*)", sys.argv[-1]):
        call = {"tool_name": "write", "tool_input": {"file_path": path, "content": text + "\n"}}
        if veto := next((reply["veto"] for reply in hooks("before", **call) if "veto" in reply), None):
            print(json.dumps({"says": veto}))
            continue
        Path(path).write_text(text + "\n")
        list(hooks("after", **call))
        print(json.dumps({"says": f"I wrote {path}.", "tokens": len(text)}))
    list(hooks("done"))
