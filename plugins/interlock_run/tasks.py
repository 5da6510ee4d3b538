"""A task, and the checks that a list of them passes before anything starts."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import attrs

from interlock.codec import digest
from interlock.errors import InvalidInput, nearest
from interlock.wording import clip
from interlock_agents.start import require_name
from interlock_secrets.masking import mask

MOST_TASKS = 1000
MOST_CHARACTERS = 20_000  # with a reason added, a prompt still fits in one argument
_NAME_LENGTH = 32


def _text(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().splitlines())


def _word(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _words(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_word, texts))))


@attrs.frozen(kw_only=True)
class Task:
    name: str = attrs.field(default="", converter=_word)
    task: str = attrs.field(converter=_text)
    agent: str = attrs.field(default="", converter=_word)
    after: tuple[str, ...] = attrs.field(default=(), converter=_words)
    scope: tuple[str, ...] = attrs.field(default=(), converter=_words)


def _slug(text: str) -> str:
    """It names a branch, which may be pushed."""
    words = re.findall(r"\w+", _word(mask(text)).partition("\n")[0].lower()) or ["task"]
    whole = "-".join(words)
    return whole if len(whole) <= _NAME_LENGTH else whole[: _NAME_LENGTH + 1].rsplit("-", 1)[0][:_NAME_LENGTH]


def with_names(tasks: Sequence[Task], known: Mapping[str, str]) -> list[Task]:
    """Name each nameless task for its first words. `known` has the texts of the names that are in use.

    A text keeps its name from one run to the next, however the list around it changes.
    """
    taken, named = {**known, **{each.name: each.task for each in tasks}}, []
    for task in tasks:
        if not task.name:
            short = _slug(task.task)
            long = f"{short}-{digest(task.task)[:4]}"
            is_free = long not in taken and taken.setdefault(short, task.task) == task.task
            task = attrs.evolve(task, name=short if is_free else long)
        named.append(task)
    return named


def check_text(text: str, what: str, most: int = MOST_CHARACTERS) -> None:
    if not text.strip():
        raise InvalidInput(f"{what} is empty", hint="Say what the agent is to do.")
    if len(text) > most:
        hint = "Put the details in a file in the repository, and point to that."
        raise InvalidInput(f"{what} has more than {most:,} characters", hint=hint)
    if re.search("[\0\ud800-\udfff]", text):
        raise InvalidInput(f"{what} holds a character that is not text", hint="Give it as UTF-8.")


def checked(tasks: Sequence[Task], others: Collection[str]) -> list[Task]:
    """The tasks, with each `after` spelt as its task is. That may also name one of `others`."""
    names: dict[str, str] = {}
    for task in tasks:
        require_name(task.name)
        check_text(task.task, f"the task {task.name}")
        if task.name.casefold() in names:
            hint = "Give each its own `name`, or take one out."
            raise InvalidInput(f"two tasks are named {task.name}", hint=hint)
        names[task.name.casefold()] = task.name
    known = {**{name.casefold(): name for name in others}, **names}
    for task in tasks:
        for name in (name for name in task.after if name.casefold() not in known):
            message = f"{task.name} is to start after {clip(name, 80)!r}, and there is no such task or agent"
            raise InvalidInput(message, hint=nearest(name, known.values()))
    return [attrs.evolve(each, after=[known[name.casefold()] for name in each.after]) for each in tasks]


def require_no_cycle(tasks: Iterable[Task]) -> None:
    try:
        TopologicalSorter({each.name: each.after for each in tasks}).prepare()
    except CycleError as error:
        message = f"these tasks wait for each other: {' after '.join(reversed(error.args[1]))}"
        raise InvalidInput(message, hint="Take one `after` out.") from None
