"""Stands in for a coding agent: it reads the repair plan, and fixes the call that the plan blames."""

import json
import sys
from pathlib import Path

plan = json.loads(Path(sys.argv[1]).read_text())
told = " ".join(action["instruction"] + action.get("output", "") for action in plan["actions"])
if "quote" not in told:
    sys.exit("This is not a failure that I can repair.")
source = Path("checkout.py")
source.write_text(source.read_text().replace("quote(grams)", "quote(grams, zone=1)"))
