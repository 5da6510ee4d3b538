"""Uses the plugin from the command line and over MCP. Run it where both it and Interlock are installed."""

import asyncio
import json
import subprocess
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters

SOURCE = "function Cart:add(item)\n  self.last = item\nend\n\nlocal function main()\nend\n"


def run(line):
    return subprocess.run(line.split(), cwd=repo, capture_output=True, text=True)


async def over_mcp():
    server = StdioServerParameters(command="interlock-mcp", args=["--plugin", "lua"], cwd=repo)
    async with Client(server) as client:
        assert "definitions" in [tool.name for tool in (await client.list_tools()).tools]
        return json.loads((await client.call_tool("definitions", {"path": "cart.lua"})).content[0].text)


with tempfile.TemporaryDirectory() as repo:
    Path(repo, "cart.lua").write_text(SOURCE)
    for step in (
        "init",
        "add .",
        "-c user.name=Example -c user.email=example@example.invalid commit -m Start",
    ):
        run(f"git {step}").check_returncode()

    assert run("interlock definitions cart.lua").returncode == 1, "it must not load until it is named"
    assert json.loads(run("interlock definitions cart.lua --plugin lua").stdout) == ["Cart.add", "main"]
    assert asyncio.run(over_mcp())["names"] == ["Cart.add", "main"]

    # The kernel now knows which file the symbol is in.
    assert run("interlock --plugin lua claim Cart.add --owner one").returncode == 0
    assert run("interlock --plugin lua claim cart.lua --type scope --owner two").returncode == 2
print("The Lua plugin works from the command line and over MCP.")
