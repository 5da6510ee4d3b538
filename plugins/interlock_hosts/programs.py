"""Interlock's own programs, as a host must name them."""

import os
import shutil
import sys
from pathlib import Path

SERVER = "interlock"
SERVER_ARGS = ["--tools", "agent"]


def executable(name: str) -> str:
    """The bare name if any shell will find it; the path if it is in an environment that must be activated."""
    own = Path(sys.executable).with_name(name)
    if not own.exists():  # as after `pip install --user`
        from importlib import metadata

        files = metadata.distribution("interlock").files or []
        own = next((Path(os.path.abspath(str(f.locate()))) for f in files if f.name == name), own)
    found = shutil.which(name)
    activated = sys.prefix != sys.base_prefix or os.path.isdir(f"{sys.prefix}/conda-meta")
    if found and own.exists() and own.samefile(found) and not (activated and Path(found) == own):
        return name
    return str(own)
