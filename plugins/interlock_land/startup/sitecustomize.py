"""Aims editable installs at the tree under test, where they would load another checkout's code.

This runs in the project's own Python, whichever that is, so it uses only old and standard features.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

_HERE = os.path.dirname(os.path.abspath(__file__))


def _under(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _redirected(path: str) -> str | None:
    """The same place in the tree under test, if `path` is source in one of the other checkouts."""
    tree, *checkouts = os.environ["INTERLOCK_CHECKOUTS"].split("\n")
    tree = tree if os.path.isdir(tree) else "/workspace"  # where a minimal sandbox shows it
    real = os.path.realpath(path)
    installed = (tree, _HERE, os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix))
    if "site-packages" in real.split(os.sep) or any(_under(real, folder) for folder in installed[:2]):
        return None
    for checkout in sorted(checkouts, key=len, reverse=True):
        if _under(real, checkout):
            # A virtual environment may live inside a checkout.
            inside = any(_under(real, folder) and _under(folder, checkout) for folder in installed[2:])
            return None if inside else tree + real[len(checkout) :]
    return None


def _unseen_paths() -> list[str]:
    """What `.pth` files name and Python passed over, as a sandbox hides the other checkouts."""
    lines = []
    for folder in (entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry)):
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
            with open(os.path.join(folder, name), "rb") as file:
                lines += os.fsdecode(file.read()).splitlines()
    return [line for line in lines if os.path.isabs(line) and not os.path.exists(line)]


class _Redirector:
    """For installs that use an import hook instead of a path."""

    def __init__(self) -> None:
        named = ((finder, repr(finder).lower()) for finder in sys.meta_path)
        self.editable = [finder for finder, name in named if "editable" in name]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        for finder in self.editable:
            spec = finder.find_spec(name, None)
            origin = spec and spec.origin and _redirected(spec.origin)
            if origin:
                if not os.path.exists(origin):
                    raise ModuleNotFoundError(f"No module named {name!r} in the tree under test", name=name)
                return spec_from_file_location(name, origin)
        return None


def _run_the_shadowed_module() -> None:
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    if "INTERLOCK_CHECKOUTS" in os.environ:
        sys.path[:] = [_redirected(entry) or entry for entry in sys.path]
        sys.path += filter(None, map(_redirected, _unseen_paths()))
        sys.meta_path.insert(0, _Redirector())
    _run_the_shadowed_module()
