"""One spelling for a signature, whether it was extracted or pasted: `name(parameters)->result`."""

import re
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name

from interlock.syntax import Outline
from interlock_treesitter.profile import Profile

MAX_LENGTH = 20_000
NO_RESULT = "NoResult_"  # stands in a template where the grammar demands a result type

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z)|\#\s[^\n]*)
    |(?<!\\)(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])'|'(?![A-Za-z_]\w*[\s,>+])(?:\\.|[^'\\])*+')
    |['@$]?\w+|::|->|=>|\.\.\.|\S""",
    re.VERBOSE | re.DOTALL,
)
_SPACED = r"""[\w'"] ['"@$]?\w|^[,:;] [^,)]|^[>?)] ['@$]?\w"""
_formatter = cache(resolve_name)


def tidy(text: str, profile: Profile) -> str:
    """The same tokens with fixed spacing, and no comments or trailing commas."""
    tokens = [token[0] for token in _TOKEN.finditer(text) if not token["comment"]]
    spaced = re.compile("|".join(filter(None, (_SPACED, profile.signature_spacing))))
    parts = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token not in ",;" or following not in ")>]}":
            parts.append(token + " " if following and spaced.search(f"{token} {following}") else token)
    return "".join(parts)


def format_signature(head: str, result: str, profile: Profile) -> str:
    text = f"{head}->{result}" if result and result != NO_RESULT else head
    if profile.signature_formatter and (formatted := _formatter(profile.signature_formatter)(text)):
        return str(formatted)
    return tidy(text, profile)


def normalize(text: str, profile: Profile, outline: Callable[[bytes], Outline]) -> str:
    """Read pasted text as source, inside each of the language's templates in turn."""
    if len(text) > MAX_LENGTH:
        return text.strip()
    header = text.strip().removesuffix("=>").rstrip("{;: \t\r\n")
    head, result = _split_result(header)  # most grammars do not accept our own form whole
    for code, known in dict.fromkeys([(header, ""), (head, result)]):
        for template in profile.signature_templates:
            found = outline(template.replace("%s", code).encode(errors="replace"))
            signature = next((d.signature for d in found.definitions if d.signature), None)
            if signature and not found.has_errors and (known or not result or "->" in signature):
                return format_signature(signature, known, profile) if known else signature
    return tidy(header, profile).rstrip("{;: ")


def _split_result(header: str) -> tuple[str, str]:
    """Split a header at the `->` that follows its parameters."""
    depth, previous = 0, ""
    for token in _TOKEN.finditer(header):
        if token[0] == "->" and previous == ")" and not depth:
            return header[: token.start()], header[token.end() :]
        previous = token[0]
        depth += (previous in ("(", "[", "<")) - (previous in (")", "]", ">") and depth > 0)
    return header, ""
