"""Merge text that has no structure to go by: by lines, and by words where lines collide."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from rapidfuzz.distance import Prefix

from interlock_merge.engine import diff, insertions, nesting
from interlock_merge.engine.layout import pick
from interlock_merge.engine.output import ConflictText, Piece
from interlock_merge.engine.tree import BASE, LEFT, RIGHT, SIDES, TooLarge

T = TypeVar("T")

MAX_COLLISION = 100_000  # bytes of lines that both sides changed, to be merged by words
_CONTEXT = 20  # lines on each side of an insertion that show what kind of list it is in
_TOKEN = rb"[\w\x80-\xff]+(?:[.']\d+|-\w+)*|[-+*/<>=!&|%^~?]+|\"{3}|'{3}|\S|\Z"
_SEPARATORS = (b",", b";", b"|", b"&&", b"||", b"\\")
_OPENER = re.compile(rb"\n(\w*\"{3}|\w*'{3}|/\*+ ?)")
_CLOSER = re.compile(rb"(\"{3}|'{3}|\s*\*/)\Z")


class Style(NamedTuple):
    words: re.Pattern[bytes]  # matches the space before a word, and the word
    is_prose: bool = True  # both sides may add any words at one point, and lines go by paragraphs
    lists: re.Pattern[bytes] = re.compile(b"")  # other lines in which both may add words, set off by spaces
    keeps_both: bool = False  # if both sides reword a line to be longer, keep both lines


PLAIN = Style(re.compile(rb"(\s*)(%b)" % _TOKEN))
CODE = PLAIN._replace(is_prose=False)
# Class names and options make a list, as in "px-2 rounded". A sentence does not.
LITERAL = CODE._replace(lists=re.compile(rb"""(?s)(?!.*[a-z][.!?:,]\s)\s*\w*["'`]*[^A-Z"'`]"""))
DOCSTRING = PLAIN._replace(keeps_both=True)
# The marker that starts each line counts as part of the line break, so that text can be re-wrapped.
_COMMENT_SPACE = rb"(?:[^\S\n]*\n[ \t]*(?:[/#][/#!:]*|\*(?!/))?)*[^\S\n]*"
COMMENT = Style(re.compile(rb"(%b)(%b)" % (_COMMENT_SPACE, _TOKEN)), keeps_both=True)


class TextMerge(NamedTuple):
    pieces: list[Piece]
    reworded: bool  # both sides changed the words of one line, or adjacent lines of a comment
    meetings: Sequence[int] = ()  # the pieces at which changes of both sides touch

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
    pairs = {side: nesting.match_lines(versions[BASE], versions[side]) for side in SIDES}
    nesting.share_indentation(versions, pairs)
    pieces: list[Piece] = []
    meetings: list[int] = []
    reworded = False
    previous: Sequence[list[bytes]] = [], [], []
    for at, base, left, right in _regions(versions, pairs):
        region, lines = (base, left, right), _agreed(base, left, right)
        if lines is None or (left != right and previous[LEFT] != previous[RIGHT]):
            meetings.append(len(pieces))
        if lines is None and not base:
            runs = (right, left) if right_first else (left, right)
            lines = _both_inserted(*runs, versions[BASE], at, style)
        if not style.is_prose and _is_orphaned(previous, region):
            lines = None
        previous = region
        if lines is not None:
            reworded |= style is COMMENT and meetings[-1:] == [len(pieces)]
            pieces += [b"\n" + line for line in lines]
            continue
        parts = [b"".join(b"\n" + line for line in version) for version in (base, left, right)]
        if max(map(len, parts)) > MAX_COLLISION:
            raise TooLarge
        merged = _merge_words(parts, style, right_first) if all(region) else None
        if merged is None and style.keeps_both:
            merged = _both_wordings(parts, style, b"" if pieces else indent)
        pieces.append(ConflictText(parts[LEFT], parts[RIGHT]) if merged is None else merged)
        reworded |= all(_words(parts[side], style) != _words(parts[BASE], style) for side in SIDES)
    if pieces:
        first = pieces[0]
        pieces[0] = (
            ConflictText(first.left[1:], first.right[1:]) if isinstance(first, ConflictText) else first[1:]
        )
    return TextMerge(pieces, reworded, meetings)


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
    versions: Sequence[Sequence[T]], pairs: dict[int, diff.Pairs]
) -> Iterator[tuple[int, list[T], list[T], list[T]]]:
    """The versions, cut into elements that all have and regions that a side changed, by index in the base."""
    base, left, right = versions
    hunks = [h for side in SIDES for h in diff.hunks(pairs[side], len(base), len(versions[side]), side)]
    done = 0
    for region in (*diff.regions(hunks), diff.Region(range(len(base), len(base)), [])):
        for i in range(done, region.old.start):
            yield i, [base[i]], [left[pairs[LEFT][i]]], [right[pairs[RIGHT][i]]]
        done = region.old.stop
        ours, theirs = ([versions[s][j] for _, j in diff.version(region, s, pairs[s])] for s in SIDES)
        yield region.old.start, [base[i] for i in region.old], ours, theirs


def _agreed(base: list[T], left: list[T], right: list[T]) -> list[T] | None:
    return left if right in (base, left) else right if left == base else None


def _both_inserted(
    first: list[bytes], second: list[bytes], base: list[bytes], at: int, style: Style
) -> list[bytes] | None:
    if insertions.contains(first, second) or insertions.contains(second, first):
        return max(first, second, key=len)
    if style.is_prose:
        return insertions.as_paragraphs(first, second)
    return insertions.as_blocks(first, second, base[max(at - _CONTEXT, 0) : at], base[at : at + _CONTEXT])


def _is_orphaned(above: Sequence[list[bytes]], region: Sequence[list[bytes]]) -> bool:
    """Whether one side adds to the end of an indented block that the other side deletes."""
    for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
        if above[side] and not above[other] and region[side] and not region[BASE] and not region[other]:
            deleted, added = nesting.depths(above[BASE]), nesting.depths(region[side])
            return bool(deleted and added) and min(deleted) < added[0]
    return False


def _both_wordings(texts: Sequence[bytes], style: Style, indent: bytes) -> bytes | None:
    """None unless each side says more than before: `3 tries` made both `4` and `5` is a contradiction."""
    base, left, right = texts
    if min(len(_words(side, style)) for side in (left, right)) <= len(_words(base, style)):
        return None
    if opener := _OPENER.match(right):
        right = (b"\n   " if opener[1].startswith(b"/") else b"\n") + right[opener.end() :]
    return _CLOSER.sub(b"", left) + right.replace(b"\n", b"\n" + indent, 1)


def _words(text: bytes, style: Style) -> list[bytes]:
    return [word for _, word in style.words.findall(text) if word]


def _merge_words(texts: Sequence[bytes], style: Style, right_first: bool) -> bytes | None:
    """None if the sides change the same words."""
    versions = [_tokens(text, style) for text in texts]
    # The first word's margin stays at the start, whichever word ends up there.
    margin = pick(*(version[0].space for version in versions))
    versions = [[version[0]._replace(space=b" "), *version[1:]] for version in versions]
    merged: list[_Token] = []
    words = [[token.word for token in version] for version in versions]
    for _, base, left, right in _regions(versions, {s: diff.match(words[BASE], words[s]) for s in SIDES}):
        old, ours, theirs = ([token.word for token in version] for version in (base, left, right))
        if old == ours == theirs:
            merged += [_Token(*map(pick, *tokens)) for tokens in zip(base, left, right, strict=True)]
        elif (agreed := _agreed(old, ours, theirs)) is not None:
            new = left if agreed is ours else right
            if base and left and right:  # the other side may have put a line break before it
                new = [new[0]._replace(space=pick(base[0].space, left[0].space, right[0].space)), *new[1:]]
            merged += new
        elif old:
            return None
        elif insertions.contains(ours, theirs) or insertions.contains(theirs, ours):
            merged += left if len(left) > len(right) else right
        elif not (style.is_prose or _are_entries(left, right, bool(style.lists.match(texts[BASE])))):
            return None
        else:
            first, second = (right, left) if right_first else (left, right)
            glued = not second[0].space and second[0].word.isalnum() and first[-1].word.isalnum()
            merged += [*first, second[0]._replace(space=b" ") if glued else second[0], *second[1:]]
    return margin + merged[0].word + b"".join(token.space + token.word for token in merged[1:])


def _are_entries(left: list[_Token], right: list[_Token], by_spaces: bool) -> bool:
    """Whether both runs of words extend a list, each bringing its separator."""
    if any(left[end].word == right[end].word and left[end].word in _SEPARATORS for end in (0, -1)):
        return True
    starts = left[0].word, right[0].word  # `AS a` and `AS b` are two versions of one clause
    return (
        by_spaces and bool(left[0].space and right[0].space) and (starts[0] != starts[1] or b"-" in starts[0])
    )


def _tokens(text: bytes, style: Style) -> list[_Token]:
    """Ends with one empty word, which carries any trailing space."""
    tokens = [_Token(*found) for found in style.words.findall(text)]
    return tokens[: next(n for n, token in enumerate(tokens) if not token.word) + 1]
