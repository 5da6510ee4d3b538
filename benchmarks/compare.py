"""Every comparison with claim-plane, in one run. Each checks its answers, and any wrong one fails this."""

import argparse
import subprocess
import sys
from pathlib import Path

from support import ENV

PARTS = {
    "Protocol scenarios": ["protocol.py"],
    "Whole commands": ["commands.py"],
    "Admission over MCP": ["mcp_server.py"],
    "Verifying and integrating, 40 functions a file": ["verifying.py"],
    "Verifying and integrating, 8 functions a file": ["verifying.py", "--functions", "8"],
    "The broker": ["broker.py"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim_plane", type=Path, help="the folder that holds the claim-plane executables")
    theirs = parser.parse_args().claim_plane.absolute()
    for title, (script, *options) in PARTS.items():
        print(f"## {title}\n", flush=True)
        subprocess.run(
            [sys.executable, Path(__file__).with_name(script), theirs, *options], env=ENV, check=True
        )


if __name__ == "__main__":
    main()
