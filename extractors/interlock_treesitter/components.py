"""Files such as Vue's and Svelte's, which merge as markup and have the names of their scripts."""

import re
from pathlib import Path

from interlock.syntax import NameRules, Outline, Usage
from interlock_treesitter import parsing
from interlock_treesitter.extractor import TreeSitterExtractor
from interlock_treesitter.source import normalized


class ComponentExtractor(TreeSitterExtractor):
    def __init__(self, folder: Path, script: TreeSitterExtractor) -> None:
        super().__init__(folder)
        self._script = script

    @property
    def names(self) -> NameRules:
        return self._script.names

    def outline(self, source: bytes) -> Outline:
        return self._script.outline(self._scripts_alone(source))

    def usage(self, source: bytes) -> Usage:
        return self._script.usage(self._scripts_alone(source))

    def normalize_signature(self, text: str) -> str:
        return self._script.normalize_signature(text)

    def _scripts_alone(self, source: bytes) -> bytes:
        """Each on the lines that it has in the file."""
        if not parsing.within_limits(source):
            return source  # which the script's extractor refuses too
        source, parts, done = normalized(source), [], 0
        for match in re.finditer(self.profile.script_pattern.encode(), source):
            if match[1]:
                parts += [b"\n" * source.count(b"\n", done, match.start(1)), match[1]]
                done = match.end(1)
        return b"".join(parts)
