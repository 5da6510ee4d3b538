"""Aims imports at the tree under test, where they would load another checkout's code.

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


def _unseen_paths() -> list[str]:
    """What `.pth` files name and Python passed over, as a sandbox hides the other checkouts."""
    lines = []
    for folder in (entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry)):
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
            with open(os.path.join(folder, name), "rb") as file:
                lines += os.fsdecode(file.read()).splitlines()
    return [line for line in lines if os.path.isabs(line) and not os.path.exists(line)]


class _Redirector:
    """Checks what the other finders find, because an install may use an import hook or links."""

    def __init__(self, tree: str, checkouts: list[str]) -> None:
        self.tree = tree if os.path.isdir(tree) else "/workspace"  # where a minimal sandbox shows it
        self.checkouts = sorted([self.tree, *checkouts], key=len, reverse=True)
        self.pythons = (os.path.realpath(sys.prefix), os.path.realpath(sys.base_prefix))

    def redirected(self, path: str) -> str | None:
        """The same place in the tree under test, if `path` is source in one of the other checkouts."""
        real = os.path.realpath(path)
        checkout = next((each for each in self.checkouts if _under(real, each)), self.tree)
        inner = real[len(checkout) :]
        if checkout == self.tree or _under(real, _HERE) or "/__editable__" in inner:
            return None
        if {"site-packages", "node_modules", ".git"}.intersection(inner.split(os.sep)):
            return None
        if any(_under(real, python) and _under(python, checkout) for python in self.pythons):
            return None
        # An environment's scripts, and the sources that `pip install -e git+...` puts in it, stay.
        top = os.path.join(checkout, inner.lstrip(os.sep).partition(os.sep)[0])
        return None if os.path.exists(os.path.join(top, "pyvenv.cfg")) else self.tree + inner

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        origin = spec and spec.has_location and spec.origin and self.redirected(spec.origin)
        if not origin:
            return spec
        if not os.path.exists(origin):
            raise ModuleNotFoundError(f"No module named {name!r} in the tree under test", name=name)
        return spec_from_file_location(name, origin)


def install(roots: list[str]) -> bool:
    """`roots` is the tree under test, and then every checkout. Returns whether an install may need this."""
    redirector, before = _Redirector(roots[0], roots[1:]), list(sys.path)
    sys.path[:] = [redirector.redirected(entry) or entry for entry in before]
    sys.path += [
        each for each in map(redirector.redirected, _unseen_paths()) if each and each not in sys.path
    ]
    others = [finder for finder in sys.meta_path if type(finder).__name__ != _Redirector.__name__]
    sys.meta_path[:] = [redirector, *others]  # type: ignore[list-item]
    return sys.path != before or "editable" in repr([before, others]).lower()


def _pass_on(checkouts: str) -> None:
    """Keep the redirection for a program of this environment that a test starts with variables of its own."""
    import functools
    import subprocess

    start, programs = subprocess.Popen.__init__, os.path.dirname(sys.executable)

    @functools.wraps(start)
    def start_redirected(self: object, args: object, *more: object, **options: object) -> None:
        env = options.get("env")
        if isinstance(env, dict) and programs in f"{args} {env.get('PATH')}":
            searched = [each for each in str(env.get("PYTHONPATH", "")).split(os.pathsep) if each]
            path = os.pathsep.join(dict.fromkeys([_HERE, *searched]))
            options["env"] = {"INTERLOCK_CHECKOUTS": checkouts, **env, "PYTHONPATH": path}
        start(self, args, *more, **options)  # type: ignore[call-overload]

    subprocess.Popen.__init__ = start_redirected  # type: ignore[method-assign]


def _run_the_shadowed_module() -> None:
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    _checkouts = os.environ.get("INTERLOCK_CHECKOUTS")
    # An environment of the test checkout's own has loaded this file already, under that name.
    if _checkouts and install(_checkouts.split("\n")) and "_interlock_redirect" not in sys.modules:
        _pass_on(_checkouts)
    _run_the_shadowed_module()
