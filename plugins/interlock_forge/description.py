"""A request's title and description. Agents wrote much of their text, so it is masked and quoted."""

import re
from collections.abc import Sequence

from interlock.wording import CONTROLS, clip, listing, one_line
from interlock_land.report import Landing
from interlock_secrets.masking import mask
from interlock_work.reviews import Build, Review, Submitted

_START = "<!-- interlock: written by `interlock pr`. Text outside these two comments is kept. -->"
_END = "<!-- interlock: end -->"
_OURS = re.compile(r"<!-- interlock: written .*?" + re.escape(_END), re.DOTALL)
_MOST_TRIALS = 100
_MOST_TASKS = 30_000  # characters; GitHub takes a description of 65,536


def _clean(text: str) -> str:
    return mask(CONTROLS.sub("", text.encode(errors="replace").decode())).replace("<!--", "<! --").strip()


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = one_line(_clean(text), 500)
    fence, gap = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _block(text: str, limit: int) -> str:
    """In a fence, a forge takes no line for a command such as `/merge`, and no word for a mention."""
    text = clip(_clean(text), limit)
    return f"{_fence(text, 3)}text\n{text}\n{_fence(text, 3)}"


def title_of(message: str | None, workers: Sequence[Submitted]) -> str:
    subjects = [
        _clean(text).partition("\n")[0] for text in ([message] if message else [w.task for w in workers])
    ]
    names = listing([each.name for each in workers])
    return clip("; ".join(filter(None, subjects)) or _clean(f"Changes by {names}"), 200)


def summary_of(target: str, tip: str, landings: Sequence[Landing]) -> str:
    """What was tested. `landings` are the request's own workers'."""
    last = landings[-1]
    tested = f"{_code(last.test_command or '')} passed on exactly this tree" if last.tests == "passed" else ""
    lines = ["### Tests", f"{tested or 'No tests ran'}. It is merged with {_code(target)} at {tip[:12]}."]
    lines += [f"Flaky, as it both failed and passed: {_code(name)}" for name in last.flaky[:10]]
    if trials := [trial for each in landings for trial in each.trials]:
        places = [
            f"- {_code(f'{each.path}:{each.line}')}{f' in {_code(each.symbol)}' if each.symbol else ''}:"
            f" {_code(each.reason)}"
            for each in trials[:_MOST_TRIALS]
        ]
        places += [f"- and {len(trials) - _MOST_TRIALS} more"] if trials[_MOST_TRIALS:] else []
        lines += ["### Trial merges", "Other work changes these places too. Read them.", "\n".join(places)]
    return "\n\n".join(lines)


def _name(review: Review) -> str:
    return review.url or _code(review.branch)


def section(review: Review, build: Build, below: Sequence[Review]) -> str:
    """Our part of the description. `below` are the requests that it is stacked on, lowest first."""
    limit, parts = _MOST_TASKS // (len(build.workers) + 1), []
    if problem := review.problem:
        parts.append(f"**Not tested on the latest {_code(review.target)}:** {_code(problem.reason)}")
    if rest := (review.message or "").strip().partition("\n")[2].strip():
        parts.append(_block(rest, limit))
    for each in build.workers:
        parts += [f"### Task of {_code(each.name)}", _block(each.task, limit)] if each.task.strip() else []
    parts.append(build.summary or "### Tests\n\nThe commits that others pushed are not tested yet.")
    if below:
        steps = [*map(_name, below), "this request"]
        parts += [
            "### Stack",
            f"Merge these into {_code(review.target)} in order, with `interlock pr` after each.",
        ]
        parts.append("\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1)))
    return "\n\n".join([_START, *parts, _END])


def with_section(body: str, ours: str) -> str:
    """The description with our part replaced or added. A browser sends back each line end as CRLF."""
    if found := _OURS.search(body):
        is_same = found[0].replace("\r\n", "\n") == ours
        return body if is_same else body[: found.start()] + ours + body[found.end() :]
    return f"{body.rstrip()}\n\n{ours}".lstrip()
