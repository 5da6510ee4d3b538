"""The log in a terminal."""

from datetime import datetime
from itertools import groupby

import attrs

from interlock.wording import one_line
from interlock_agents.log.entries import Entry


@attrs.frozen
class Log:
    entries: list[Entry]  # oldest first
    more: bool  # there are older ones, which `before` with the first one's id gives


def _local(entry: Entry) -> datetime:
    return datetime.fromisoformat(entry.at).astimezone()


def view(log: Log) -> str:
    if not log.entries:
        return "Nothing is recorded."
    names = {each.name: one_line(each.name, 30) for each in log.entries}
    width = max(map(len, names.values()))
    lines = [f"For older entries, add --before {log.entries[0].id}."] if log.more else []
    for day, entries in groupby(log.entries, lambda each: _local(each).date()):
        lines.append(f"{day:%a %Y-%m-%d}")
        for each in entries:
            times = f" ({each.count} times)" if each.count > 1 else ""
            start = f"  {_local(each):%H:%M}  {names[each.name]:<{width}}  {each.kind:<8}  "
            lines.append(f"{start}{each.text}{times}".rstrip())
            lines += [f"         to restore {saved.what}: {saved.restore}" for saved in each.saved]
    return "\n".join(lines)
