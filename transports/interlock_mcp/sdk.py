"""Imports the SDK without what a server on stdio never uses, which is most of its start-up."""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

import pydantic


def _defer(name: str) -> None:
    """Make a package's modules importable now, and run its `__init__` only if a name from it is wanted."""
    spec = None if name in sys.modules else find_spec(name)
    if spec is None or (loader := spec.loader) is None:
        return
    package = sys.modules[name] = module_from_spec(spec)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)

    def load(attribute: str) -> Any:
        if attribute.startswith("__"):  # `inspect` and `warnings` ask every module for such names
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load


def import_lightly() -> None:
    """For the server's own process, before anything else imports the SDK."""
    _defer("mcp")  # its client, and an HTTP stack
    _defer("mcp.server")  # its high-level server
    # It declares hundreds of models, of which a session uses some twenty.
    pydantic.BaseModel.model_config["defer_build"] = True
    try:
        import mcp.server.lowlevel  # noqa: F401
    finally:
        del pydantic.BaseModel.model_config["defer_build"]
