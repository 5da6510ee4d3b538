"""Resolve names through a project's Agent Lexicon file."""

from pathlib import Path
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.semantic import SemanticResolver

INTERLOCK_API = 1


@hookimpl
def interlock_semantic_resolver(lexicon: Path) -> "SemanticResolver | None":
    if lexicon.suffix.casefold() not in (".yaml", ".yml", ".json"):
        return None
    from importlib.util import find_spec

    from interlock.errors import PluginError

    if not (find_spec("agent_lexicon") and find_spec("yaml")):
        raise PluginError(
            f"Reading {lexicon} needs the agent-lexicon and PyYAML packages",
            hint="Install Interlock with its `semantic` extra.",
        )
    from interlock_lexicon.resolver import LexiconResolver

    return LexiconResolver(lexicon)
