"""Merge text that has no structure to go by: by lines, and by words where lines collide."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from rapidfuzz.distance import Prefix

from interlock_merge.engine import diff
from interlock_merge.engine.layout import pick
from interlock_merge.engine.output import ConflictText, Piece
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, TooLarge

T = TypeVar("T")

MAX_COLLISION = 100_000  # bytes of lines that both sides changed, to be merged by words
_TOKEN = rb"[\w\x80-\xff]+(?:[.'-]\d+)*|[-+*/<>=!&|%^~?]+|\"{3}|'{3}|\S|\Z"
_OPENER = re.compile(rb"\n(\w*\"{3}|\w*'{3}|/\*+ ?)")
_CLOSER = re.compile(rb"(\"{3}|'{3}|\s*\*/)\Z")


class Style(NamedTuple):
    words: re.Pattern[bytes]  # matches the space before a word, and the word
    joins_words: bool = True  # both sides may add words at one point
    keeps_both: bool = False  # if both sides reword a line to be longer, keep both lines


PLAIN = Style(re.compile(rb"(\s*)(%b)" % _TOKEN))
LITERAL = PLAIN._replace(joins_words=False)
DOCSTRING = PLAIN._replace(keeps_both=True)
# The marker that starts each line counts as part of the line break, so that text can be re-wrapped.
_COMMENT_SPACE = rb"(?:[^\S\n]*\n[ \t]*(?:[/#][/#!:]*|\*(?!/))?)*[^\S\n]*"
COMMENT = Style(re.compile(rb"(%b)(%b)" % (_COMMENT_SPACE, _TOKEN)), keeps_both=True)


class TextMerge(NamedTuple):
    pieces: list[Piece]
    reworded: bool  # both sides changed the words of one line

    @property
    def clean(self) -> bool:
        return not any(isinstance(piece, ConflictText) for piece in self.pieces)


class _Token(NamedTuple):
    space: bytes
    word: bytes


def merge_text(
    texts: Sequence[bytes], style: Style, *, right_first: bool = False, indent: bytes = b""
) -> TextMerge:
    versions = [text.split(b"\n") for text in texts]
    pieces: list[Piece] = []
    reworded = False
    for base, left, right in _regions(versions, lambda line: line):
        lines = _agreed(base, left, right)
        if lines is None and not base:
            lines = _both_added(right, left) if right_first else _both_added(left, right)
        if lines is not None:
            pieces += [b"\n" + line for line in lines]
            continue
        parts = [b"".join(b"\n" + line for line in version) for version in (base, left, right)]
        if max(map(len, parts)) > MAX_COLLISION:
            raise TooLarge
        merged = _merge_words(parts, style, right_first) if left and right else None
        if merged is None and style.keeps_both:
            merged = _both_wordings(parts, style, b"" if pieces else indent)
        pieces.append(ConflictText(parts[LEFT], parts[RIGHT]) if merged is None else merged)
        reworded |= all(_words(parts[side], style) != _words(parts[BASE], style) for side in SIDES)
    if pieces:
        first = pieces[0]
        pieces[0] = (
            ConflictText(first.left[1:], first.right[1:]) if isinstance(first, ConflictText) else first[1:]
        )
    return TextMerge(pieces, reworded)


def join_prose(left: bytes, right: bytes) -> bytes | None:
    """One text of two that have the same quotes, with the lines that both start with once."""
    ours, theirs = _tokens(left, PLAIN), _tokens(right, PLAIN)
    alike = Prefix.similarity([token.word for token in ours], [token.word for token in theirs])
    if not alike or ours[-2].word != theirs[-2].word:
        return None
    head = max((n for n, token in enumerate(ours[: alike + 1]) if b"\n" in token.space), default=1)
    closing = max(ours[-2].space, theirs[-2].space) + ours[-2].word
    added = [
        b"".join(token.space + token.word for token in tokens) for tokens in (ours[:-2], theirs[head:-2])
    ]
    return (b"" if added[1][:1].isspace() else b" ").join(filter(None, added)) + closing


def _regions(
    versions: Sequence[Sequence[T]], key: Callable[[T], Hashable]
) -> Iterator[tuple[list[T], list[T], list[T]]]:
    """The three versions, cut into single elements that all have and regions that a side changed."""
    base, left, right = versions
    keys = [[key(element) for element in version] for version in versions]
    pairs = {side: diff.match(keys[BASE], keys[side]) for side in SIDES}
    hunks = [h for side in SIDES for h in diff.hunks(pairs[side], len(base), len(versions[side]), side)]
    done = 0
    for region in (*diff.regions(hunks), diff.Region(range(len(base), len(base)), [])):
        for i in range(done, region.old.start):
            yield [base[i]], [left[pairs[LEFT][i]]], [right[pairs[RIGHT][i]]]
        done = region.old.stop
        ours, theirs = ([versions[s][j] for _, j in diff.version(region, s, pairs[s])] for s in SIDES)
        yield [base[i] for i in region.old], ours, theirs


def _agreed(base: list[T], left: list[T], right: list[T]) -> list[T] | None:
    return left if right in (base, left) else right if left == base else None


def _both_added(first: list[bytes], second: list[bytes]) -> list[bytes]:
    """Lines that continue the paragraph above come before any new paragraph."""
    if _contains(first, second) or _contains(second, first):
        return max(first, second, key=len)
    cuts = [
        next((n for n, line in enumerate(lines) if not line.strip()), len(lines)) for lines in (first, second)
    ]
    if not first[-1].strip() or not second[-1].strip():
        return first + second
    return first[: cuts[0]] + second[: cuts[1]] + first[cuts[0] :] + second[cuts[1] :]


def _both_wordings(texts: Sequence[bytes], style: Style, indent: bytes) -> bytes | None:
    """None unless each side says more than before: `3 tries` made both `4` and `5` is a contradiction."""
    base, left, right = texts
    if min(len(_words(side, style)) for side in (left, right)) <= len(_words(base, style)):
        return None
    if opener := _OPENER.match(right):
        right = (b"\n   " if opener[1].startswith(b"/") else b"\n") + right[opener.end() :]
    return _CLOSER.sub(b"", left) + right.replace(b"\n", b"\n" + indent, 1)


def _contains(whole: list[T], part: list[T]) -> bool:
    return part in (whole[: len(part)], whole[-len(part) :])


def _words(text: bytes, style: Style) -> list[bytes]:
    return [word for _, word in style.words.findall(text) if word]


def _merge_words(texts: Sequence[bytes], style: Style, right_first: bool) -> bytes | None:
    """None if the sides change the same words."""
    versions = [_tokens(text, style) for text in texts]
    # The first word's margin stays at the start, whichever word ends up there.
    margin = pick(*(version[0].space for version in versions))
    versions = [[version[0]._replace(space=b" "), *version[1:]] for version in versions]
    merged: list[_Token] = []
    for base, left, right in _regions(versions, lambda token: token.word):
        old, ours, theirs = ([token.word for token in version] for version in (base, left, right))
        if old == ours == theirs:
            merged += [_Token(*map(pick, *tokens)) for tokens in zip(base, left, right, strict=True)]
        elif (agreed := _agreed(old, ours, theirs)) is not None:
            merged += left if agreed is ours else right
        elif old or not (style.joins_words or _are_entries(ours, theirs)):
            return None
        else:
            first, second = (right, left) if right_first else (left, right)
            glued = not second[0].space and second[0].word.isalnum() and first[-1].word.isalnum()
            merged += [*first, second[0]._replace(space=b" ") if glued else second[0], *second[1:]]
    return margin + merged[0].word + b"".join(token.space + token.word for token in merged[1:])


def _are_entries(left: list[bytes], right: list[bytes]) -> bool:
    """Whether both runs of words extend a list, each bringing its separator."""
    return any(left[end] == right[end] and left[end] in (b",", b";", b"|") for end in (0, -1))


def _tokens(text: bytes, style: Style) -> list[_Token]:
    """Ends with one empty word, which carries any trailing space."""
    tokens = [_Token(*found) for found in style.words.findall(text)]
    return tokens[: next(n for n, token in enumerate(tokens) if not token.word) + 1]
