"""Adapts the Agent Lexicon library to the kernel's `SemanticResolver`."""

from pathlib import Path

from agent_lexicon.core import get_cached_resolver, get_cached_surface_matcher, loads_lexicon

from interlock.errors import InvalidInput
from interlock.semantic import Mention, Term


class LexiconResolver:
    def __init__(self, path: Path) -> None:
        try:
            text = path.read_text(encoding="utf-8-sig")
            lexicon = loads_lexicon(text, document_format=path.suffix[1:].casefold())
        except (OSError, ValueError, TypeError) as error:
            hint = "It must be a UTF-8 Agent Lexicon file; `agent-lexicon validate` checks one."
            raise InvalidInput(f"Cannot load the lexicon {path}: {error}", hint=hint) from error
        if not lexicon.terms:
            hint = "List them under the top-level key `terms`, in lower case."
            raise InvalidInput(f"The lexicon {path} has no terms", hint=hint)
        self._terms = {term.id: term for term in lexicon.terms}
        self._resolver = get_cached_resolver(lexicon)
        self._matcher = get_cached_surface_matcher(lexicon)

    def _term(self, key: str, is_deprecated_alias: bool) -> Term:
        known = self._terms[key]
        named = known.metadata.get("replacement_term_id") or known.metadata.get("replaced_by")
        replacement = self._terms.get(str(named)) if known.deprecated else None
        return Term(
            key,
            known.canonical,
            known.deprecated or is_deprecated_alias,
            replacement.canonical if replacement else None,
        )

    def resolve(self, name: str) -> list[Term]:
        found = self._resolver.resolve(name, include_near_misses=False)
        return [self._term(each.term_id, each.deprecated) for each in found.candidates]

    def scan(self, text: str) -> list[Mention]:
        mentions = []
        for match in self._matcher.match(text, include_deprecated=True, longest_only=True):
            term = self._term(match.term_id, match.deprecated)
            is_alias = match.kind.value == "alias"
            mentions.append(Mention(term, match.matched_text, is_alias, match.start, match.end))
        return mentions
