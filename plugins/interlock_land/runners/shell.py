"""Just enough of the shell's grammar to find one program's words in a command line."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

import attrs

_WORD = r"""(?:[^\s'"\\;&|<>()`]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\((?<=\$\()[^()]*\))++"""
_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|\\\n|(?P<redirection>\d?(?:>>?|<)&? *{_WORD})|(?P<word>{_WORD})"
    r"|(?P<joiner>&&|\|\||[;|&\n])|(?P<other>\S)",
    re.DOTALL,
)


@attrs.frozen
class Step:
    """One simple command. All text is as it was typed, with its quotes."""

    before: str
    words: tuple[str, ...]
    redirections: tuple[str, ...]
    after: str
    folder: str  # where the `cd`s before it lead, from the tree's root

    @property
    def decides(self) -> bool:
        """Whether the whole line fails if this step does."""
        return not self.after.strip(" ;\n") or self.after.startswith("&&")

    def line(self, words: Iterable[str]) -> str:
        """The line up to the end of this step, with these words in place of its own."""
        return self.before + " ".join([*words, *self.redirections])


def steps(line: str, folder: str = "") -> Iterator[Step]:
    """Up to the first subshell, here-document or open quote."""
    start = 0
    found: dict[str | None, list[str]] = {}
    for token in _TOKEN.finditer(f"{line}\n"):
        if token.lastgroup == "other":
            return
        if token.lastgroup != "joiner":
            start = start if found else token.start()
            found.setdefault(token.lastgroup, []).append(token[0])
            continue
        if words := found.get("word"):
            redirections = tuple(found.get("redirection", ()))
            yield Step(line[:start], tuple(words), redirections, line[token.start() :], folder)
            if words[0] in ("cd", "pushd"):
                folder = posixpath.normpath(posixpath.join(folder, unquoted(words[-1]))).removeprefix("./")
                folder = "" if folder == "." else folder
        found = {}


def unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word
