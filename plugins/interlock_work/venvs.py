"""A checkout's own virtual environment, on top of the user's Python.

It sees all the user's packages, and takes whatever is installed. Without it, `pip install -e .` in a worktree
would make the user's environment import that worktree.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from interlock_git.repo import Repo

_FOLDER = "interlock-venv"
_BASE_PACKAGES = "~interlock.pth"  # sorts last, so the checkout's own editable installs come first
_PROJECT_FILES = ("pyproject.toml", "setup.py")
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*python|#!/bin/sh\n'''exec' ")
_CREATE = """
import json, site, sys, sysconfig, venv
venv.create(sys.argv[1], symlinks=True)
packages, scripts = site.getsitepackages(), [sysconfig.get_path("scripts")]
if sys.prefix == sys.base_prefix:
    packages, scripts = [site.getusersitepackages(), *packages], [site.getuserbase() + "/bin", *scripts]
print(json.dumps([packages, scripts]))
"""


def folder_of(checkout: Repo) -> Path:
    """In the checkout's git directory, so that it is never a part of the work, and goes with the checkout."""
    return checkout.git_dir / _FOLDER


def _users_path() -> list[str]:
    """Less any checkout's own environment, which is active if this runs from an agent's shell."""
    return [each for each in os.get_exec_path() if Path(each).parent.name != _FOLDER]


def _users_python(checkout: Repo) -> str | None:
    """The Python that an install would change, if there is reason to expect one."""
    active = os.environ.get("VIRTUAL_ENV", "")
    first = [f"{active}/bin"] if active and Path(active).name != _FOLDER else []
    found = (f"{folder}/{name}" for folder in (*first, *_users_path()) for name in ("python", "python3"))
    python = next((each for each in found if os.path.isabs(each) and os.access(each, os.X_OK)), None)
    if python is None:
        return None
    prefix = Path(python).parent.parent
    signs = (prefix / "pyvenv.cfg", prefix / "conda-meta", *(checkout.root / name for name in _PROJECT_FILES))
    return python if any(map(os.path.exists, signs)) else None


def _site_packages(folder: Path) -> Path | None:
    return next(folder.glob("lib/*/site-packages"), None)


def _is_python_script(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(_PYTHON_SCRIPT.match(file.read(512)))
    return False


def _add_commands(folder: Path, scripts: list[str]) -> None:
    """The user's `pip` and `pytest` name their Python in their first line, so each gets a wrapper."""
    commands = {name: ["-m", "pip"] for name in ("pip", "pip3")}
    for script in (each for place in scripts for each in Path(place).glob("*")):
        if _is_python_script(script):
            commands.setdefault(script.name, [str(script)])
    for name, arguments in commands.items():
        if not os.path.lexists(wrapper := folder / "bin" / name):
            command = shlex.join([str(folder / "bin" / "python"), *arguments])
            wrapper.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
            wrapper.chmod(0o755)


def create(checkout: Repo) -> None:
    """Make it, unless the checkout has one already or the user has no Python that works."""
    folder = folder_of(checkout)
    if _is_complete(folder) or not (python := _users_python(checkout)):
        return
    remove(checkout)
    layer(folder, python, checkout.main_root)


def layer(folder: Path, python: str, cwd: Path) -> None:
    """Make an environment that sees the packages and commands of `python`, which pyenv chooses by `cwd`."""
    command = [python, "-I", "-c", _CREATE, str(folder)]
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 0 and (site := _site_packages(folder)):
        packages, scripts = json.loads(done.stdout.splitlines()[-1])
        _add_commands(folder, scripts)
        lines = (f"import site; site.addsitedir({each!a})\n" for each in packages)
        (site / _BASE_PACKAGES).write_text("".join(lines))


def _is_complete(folder: Path) -> bool:
    site = _site_packages(folder)
    return site is not None and (site / _BASE_PACKAGES).exists() and (folder / "bin" / "python").exists()


def remove(checkout: Repo) -> None:
    shutil.rmtree(folder_of(checkout), ignore_errors=True)


def _is_used(checkout: Repo) -> bool:
    site = _site_packages(folder_of(checkout))
    return site is not None and not {_BASE_PACKAGES, "__pycache__"}.issuperset(os.listdir(site))


def remove_if_unused(checkout: Repo) -> None:
    if not _is_used(checkout):
        remove(checkout)


def activation_of_dot_venv(checkout: Repo) -> dict[str, str]:
    """For a `.venv` in the checkout, as uv makes, unless `setup` installed into ours. A link is another's."""
    folder = checkout.root / ".venv"
    if _is_used(checkout) or folder.is_symlink() or not (folder / "pyvenv.cfg").exists():
        return {}
    return {"PATH": os.pathsep.join([str(folder / "bin"), *_users_path()]), "VIRTUAL_ENV": str(folder)}


def activation(checkout: Repo) -> dict[str, str]:
    """The variables that make commands use it, and keep uv from an environment that checkouts share."""
    folder, found = folder_of(checkout), {}
    if os.path.isabs(os.environ.get("UV_PROJECT_ENVIRONMENT", "")):
        found["UV_PROJECT_ENVIRONMENT"] = ".venv"
    if not _is_complete(folder):
        return found
    found["PATH"] = os.pathsep.join([str(folder / "bin"), *_users_path()])
    # With no environment active, uv and Poetry choose one for each checkout, and are left to do so.
    if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        found["VIRTUAL_ENV"] = str(folder)
    if os.sep in os.environ.get("UV_PYTHON", ""):
        found["UV_PYTHON"] = str(folder / "bin" / "python")
    return found
