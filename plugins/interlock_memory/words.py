"""Text as search terms: stems, the parts of identifiers, and the names of code."""

import re
import unicodedata
from itertools import pairwise

import Stemmer  # type: ignore[import-not-found]

MAX_WORD = 80

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts that put no space between words
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:(?![{_UNSPACED}])\w)+")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_PART_BOUNDARY = re.compile(r"_+|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CODE = re.compile(r"`([\w./:-]+)(?:\(\))?`|([\w./:-]+)(\(\))?")
_IDENTIFIER = re.compile(r"[^\W\d]\w*(?:(?:\.|::)[^\W\d]\w*)*")
_FILE = re.compile(
    r"[\w./-]*\w\w\.(?:[a-z]{1,2}|[cjt]s[vx]|[ch]pp|css|html|ini|java|json|sql|toml|txt|ya?ml)"
)
_NOT = re.compile(r"(?i)\b(?:can['’]?t|cannot|won['’]t)\b|n['’]t\b")

_STOP_WORD_LIST = """
    a about an and are as at be been but by can did do does for from had has have how i if in is it its me
    must my of on or our s should so that the their there these this to was we were what when where which
    who why will with would you your always ever please
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_NEGATIONS = frozenset(("no", "not", "never", "avoid"))


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    words: list[str] = []
    for word in _WORD.findall(plain):
        words += (
            map("".join, pairwise(word))
            if len(word) > 1 and _UNSPACED_CHARACTER.match(word)
            else [word[:MAX_WORD]]
        )
    return words


def _stems(words: list[str]) -> list[str]:
    # A stemmer keeps state, so threads cannot share one; without its cache it costs a microsecond to make.
    stems: list[str] = Stemmer.Stemmer("english", 0).stemWords([word.casefold() for word in words])
    return stems


def _forms(word: str) -> list[str]:
    """`parseArgs` and `parse_args` both give parse, args and the two joined."""
    parts = [part for part in _PART_BOUNDARY.split(word) if part]
    return [*parts, "".join(parts)] if len(parts) > 1 else parts


def terms(text: str) -> list[str]:
    return list(dict.fromkeys(_stems([form for word in _words(text) for form in _forms(word)])))


def query_terms(query: str) -> list[str]:
    """Without stop words, unless it has no others. "parse args" also gives `parseargs`, the identifier."""
    words = _words(query)
    words = [word for word in words if word.casefold() not in _STOP_WORDS] or words
    joined = [one + two for one, two in pairwise(words) if one.isalpha() and two.isalpha()]
    return list(dict.fromkeys(_stems([form for word in words for form in _forms(word)] + joined)))


def subject_and_negations(text: str) -> tuple[list[str], frozenset[str]]:
    """A statement's stems, and those that it negates. "Never push tags" gives push and tag, and push."""
    words = [word.casefold() for word in _words(_NOT.sub(" not", text))]
    words = [word for word in words if word not in _STOP_WORDS]
    stems = dict(zip(words, _stems(words), strict=True))
    negated = (stems[word] for before, word in pairwise(words) if before in _NEGATIONS)
    return sorted({stems[word] for word in words if word not in _NEGATIONS}), frozenset(negated)


def _code_name(word: str, is_marked_as_code: bool) -> str | None:
    if _FILE.fullmatch(word):
        return f"file:{word.removeprefix('./')}"
    if not _IDENTIFIER.fullmatch(word):
        return None
    name = word.replace("::", ".")
    looks_like_code = _PART_BOUNDARY.search(name) or ("." in name and min(map(len, name.split("."))) > 1)
    return f"symbol:{name}" if is_marked_as_code or looks_like_code else None


def code_names(text: str) -> list[str]:
    """The files and symbols that a text mentions, as `file:PATH` and `symbol:NAME`."""
    found = (
        _code_name(backticked or word.rstrip(".:-"), bool(backticked or called))
        for backticked, word, called in _CODE.findall(text)
        if len(backticked or word) <= 2 * MAX_WORD
    )
    return list(dict.fromkeys(filter(None, found)))
