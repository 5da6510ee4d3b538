"""The manifest. Every command imports it, so the real work is imported only when it is asked for."""

from pathlib import Path

from interlock import hookimpl
from interlock_treesitter import extractor_for

INTERLOCK_API = 1


@hookimpl
def interlock_extractor(path):
    return extractor_for(path, Path(__file__).parent / "languages")


@hookimpl
def interlock_operations():
    return {"definitions": "interlock_lua.definitions:definitions"}
