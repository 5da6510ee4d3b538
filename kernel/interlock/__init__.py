"""Interlock's kernel. Names resolve on first use, so a plugin manifest pays only for `hookimpl`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pluggy import HookimplMarker, HookspecMarker

if TYPE_CHECKING:
    from interlock.codec import dump as dump
    from interlock.codec import load as load
    from interlock.errors import InterlockError as InterlockError
    from interlock.model.intent import Access as Access
    from interlock.model.intent import ChangeIntent as ChangeIntent
    from interlock.model.intent import Commitment as Commitment
    from interlock.model.intent import Kind as Kind
    from interlock.model.intent import Operation as Operation
    from interlock.model.intent import Resource as Resource
    from interlock.operations import Param as Param
    from interlock.operations import operation as operation
    from interlock.plane import Plane as Plane

hookimpl = HookimplMarker("interlock")
hookspec = HookspecMarker("interlock")

_HOMES = {
    **dict.fromkeys(("dump", "load"), "codec"),
    **dict.fromkeys(
        ("Access", "ChangeIntent", "Commitment", "Kind", "Operation", "Resource"), "model.intent"
    ),
    **dict.fromkeys(("Param", "operation"), "operations"),
    "InterlockError": "errors",
    "Plane": "plane",
}
__all__ = ["hookimpl", "hookspec", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'interlock' has no attribute {name!r}")
    return getattr(import_module(f"interlock.{_HOMES[name]}"), name)
