"""Two new migrations with one number or one parent."""

import re
from collections.abc import Iterator

from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.conventions import conventions
from interlock_merge.checks.versions import Merge, Side


def migration_keys(path: str, content: bytes | None) -> dict[str, str]:
    """A migration's number and parents, which no other new one may share, each with its description."""
    for rule in conventions().migrations if content is not None else ():
        if not (place := re.fullmatch(rule.path, path)):
            continue
        text = (content or b"").decode("utf-8-sig", errors="replace")
        if not re.search(rule.content, text):
            continue
        facts = {}
        if not (rule.exempt and re.search(rule.exempt, text)):
            numbers = re.findall(rule.numbers, text) if rule.numbers else []
            facts = {f"number {number}": f"the number {number}" for number in numbers}
            if number := place.groupdict().get("number"):  # `V1_02` is `V1.2`
                facts["number " + ".".join(part.lstrip("0") for part in re.split(r"\D", number))] = (
                    f"the number {number}"
                )
            parents = re.findall(rule.parents, text) if rule.parents else []
            facts |= {f"parent {parent}": f"the parent {parent}" for parent in parents}
        return {f"migration|{place['folder'] or ''}|{key}": words for key, words in facts.items()}
    return {}


def clashing_migrations(merge: Merge) -> Iterator[Conflict]:
    left = _new(merge, merge.left, merge.right)
    right = _new(merge, merge.right, merge.left) if left else {}
    pairs: dict[tuple[str, str], str] = {}
    for key in sorted(left.keys() & right.keys()):
        pairs.setdefault((left[key][0], right[key][0]), left[key][1])
    for (one, other), fact in pairs.items():
        message = (
            f"{merge.left.name} adds the migration {one} and {merge.right.name} adds {other},"
            f" both with {fact}; make one of them follow the other"
        )
        yield Conflict("migration", other, 0, "", message, related=one)


def _new(merge: Merge, side: Side, other: Side) -> dict[str, tuple[str, str]]:
    """The keys that a side adds in files that the other does not have as well."""
    found: dict[str, tuple[str, str]] = {}
    for path, content in sorted(side.version.changed.items()):
        if other.version.changed.get(path) is None:
            found |= {key: (path, words) for key, words in migration_keys(path, content).items()}
    changed = side.version.changed if found else ()
    old = {key for path in changed for key in migration_keys(path, merge.base.read(path))}
    return {key: value for key, value in found.items() if key not in old}
