"""What every extractor must do."""

import random
from itertools import pairwise

import attrs

from interlock.syntax import Extractor


@attrs.frozen
class Sample:
    """A valid file with LF line ends, and the qualified names of some of its definitions."""

    source: bytes
    defines: tuple[str, ...]


def _spans(extractor: Extractor, source: bytes, shift: int = 0) -> list[tuple[str, int, int, str | None]]:
    found = extractor.outline(source).definitions
    return [(d.qualified, d.start_line - shift, d.end_line - shift, d.signature) for d in found]


class ExtractorSuite:
    """Supply the fixtures `extractor` and `sample`."""

    def test_it_finds_the_definitions(self, extractor: Extractor, sample: Sample) -> None:
        outline = extractor.outline(sample.source)
        assert not outline.has_errors
        assert sample.defines and set(sample.defines) <= {d.qualified for d in outline.definitions}

    def test_definitions_are_in_order_and_hold_their_names(
        self, extractor: Extractor, sample: Sample
    ) -> None:
        found, lines = extractor.outline(sample.source).definitions, sample.source.decode().split("\n")
        assert all(first.start_line <= second.start_line for first, second in pairwise(found))
        for each in found:
            assert each.qualified.endswith(each.name)
            assert each.name.rpartition(".")[2] in "\n".join(lines[each.start_line - 1 : each.end_line])

    def test_definitions_move_with_their_lines(self, extractor: Extractor, sample: Sample) -> None:
        assert _spans(extractor, b"\n\n\n" + sample.source, shift=3) == _spans(extractor, sample.source)

    def test_a_bom_and_crlf_change_nothing(self, extractor: Extractor, sample: Sample) -> None:
        saved_on_windows = b"\xef\xbb\xbf" + sample.source.replace(b"\n", b"\r\n")
        assert _spans(extractor, saved_on_windows) == _spans(extractor, sample.source)

    def test_signatures_are_already_normal(self, extractor: Extractor, sample: Sample) -> None:
        signatures = [d.signature for d in extractor.outline(sample.source).definitions if d.signature]
        assert [extractor.normalize_signature(each) for each in signatures] == signatures

    def test_children_lie_in_order_within_their_parent(self, extractor: Extractor, sample: Sample) -> None:
        waiting = [extractor.parse(sample.source)]
        assert not waiting[0].has_error and waiting[0].end_byte <= len(sample.source)
        while waiting:
            node = waiting.pop()
            inner = [offset for child in node.children for offset in (child.start_byte, child.end_byte)]
            offsets = [node.start_byte, *inner, node.end_byte]
            assert offsets == sorted(offsets)
            waiting += node.children

    def test_broken_source_still_gets_an_answer(self, extractor: Extractor, sample: Sample) -> None:
        chance = random.Random(0)
        cuts = [chance.randrange(len(sample.source)) for _ in range(20)]
        for source in (b"", *(sample.source[:cut] + chance.randbytes(cut % 5) for cut in cuts)):
            lines = source.count(b"\n") + 1
            assert all(
                1 <= d.start_line <= d.end_line <= lines for d in extractor.outline(source).definitions
            )
            assert all(1 <= reference.line <= lines for reference in extractor.usage(source).references)
