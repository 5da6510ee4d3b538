"""Finds and reads the JUnit XML reports that a run wrote."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from interlock.model.globs import covers
from interlock_land.runners.failures import Failure
from interlock_land.runners.paths import TreePaths

_LIMIT = 1 << 25  # bytes, of all reports together
# The last two get copied fixtures.
_NOT_SEARCHED = {".git", "node_modules", ".venv", "test-classes", "resources"}
_USUAL = re.compile(
    r"(?i)(^|/)((surefire-|failsafe-|test[-_]?)?(reports?|results?)|junit)(/.*)?\.xml$"
    r"|(^|/)(TEST-[^/]*|[^/]*[jx]unit[^/]*|rspec)\.xml$"
)
_FAULTS = ("failure", "error")
_FRAME = re.compile(r"^\s+at ", re.MULTILINE)


class _FailuresOnly(ElementTree.TreeBuilder):
    def end(self, tag: str, /) -> ElementTree.Element:
        """Tests that passed are most of a large report, so each is emptied as it ends."""
        element = super().end(tag)
        if tag == "testcase" and not any(each.tag in _FAULTS for each in element):
            element.clear()
        return element

    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ElementTree.ParseError("a report needs no entities, which can be made to fill the memory")


def reports(paths: TreePaths, command: str, globs: Sequence[str], since: int) -> Iterator[bytes]:
    """Those in the checkout that were written at or after `since`, in nanoseconds."""
    named = {os.path.basename(word) for word in re.findall(r"""[^\s=:;'"]+\.xml\b""", command)}
    room = _LIMIT
    skipped = _NOT_SEARCHED - {part for glob in globs for part in glob.split("/")}
    for folder, folders, names in os.walk(paths.checkout.root):
        folders[:] = sorted(set(folders) - skipped)
        for name in sorted(name for name in names if globs or name.endswith(".xml")):
            path = (file := Path(folder, name)).relative_to(paths.checkout.root).as_posix()
            is_wanted = name in named or _USUAL.search(path) or any(covers(glob, path) for glob in globs)
            if path in paths.files or not is_wanted:
                continue
            with suppress(OSError):
                facts = file.lstat()
                is_new = min(facts.st_mtime_ns, facts.st_ctime_ns) >= since
                if is_new and stat.S_ISREG(facts.st_mode) and facts.st_size <= room:
                    room -= facts.st_size
                    yield file.read_bytes()


def read(report: bytes, paths: TreePaths, clean: Callable[[str], str]) -> Iterator[Failure]:
    """Nothing, if it is cut short or is not JUnit XML. All its text goes through `clean`."""
    try:
        root = ElementTree.fromstring(report, ElementTree.XMLParser(target=_FailuresOnly()))
    except (ElementTree.ParseError, LookupError, ValueError):  # the last two are for its encoding
        return
    for case in root.iter("testcase"):
        fault = next((each for each in case if each.tag in _FAULTS), None)
        if fault is None or case.find("skipped") is not None:  # node gives a `todo` test both
            continue
        group, test, printed = (clean(case.get(key, "")) for key in ("classname", "name", "file"))
        files = paths.candidates(printed or group)
        file = files[0] if len(files) == 1 else paths.of_class(group or test)
        message = fault.get("message") or _FRAME.split(fault.text or "")[0]
        if name := "::".join(dict.fromkeys(filter(None, [group, test]))):
            yield Failure(" ".join(name.split()), file, clean(message))
