"""Repair plans for the workers that failed, and the commands that carry them out."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import attrs

from interlock import sandbox
from interlock.codec import pretty
from interlock.compat import variable_names
from interlock.errors import InvalidInput, nearest
from interlock_land.evidence import Attempt, RepairExecution
from interlock_land.job import Job, Refusal, Result, Worker
from interlock_land.runs import file_name
from interlock_verify.model import Report
from interlock_verify.repair import RepairPlan, plan_after_merge, plan_repair

PLACEHOLDERS = ("intent_id", "repo", "attempt", "report", "repair_plan", "merge_error")
_MAX_VALUE = 16_000
_TOKEN = re.compile(r"\{\{|\}\}|\$?\{(\w+)\}|\\.|\$\(|.", re.DOTALL)


def repair_plans(
    job: Job, reports: Mapping[str, Report], refusals: Mapping[str, Refusal], check: Callable[[str], str]
) -> dict[str, RepairPlan]:
    """A plan for each worker that a change could fix. `check(name)` is the command that tries it again."""
    plans = {}
    for name, report in reports.items():
        refusal = refusals.get(name)
        if not report.clean:
            plans[name] = plan_repair(report)
        elif refusal and refusal.result in (Result.CONFLICT, Result.FAILED, Result.NOT_VERIFIED):
            conflict = refusal.result is Result.CONFLICT
            plans[name] = plan_after_merge(
                name,
                f"{name}: {refusal.reason}",
                refusal.details,
                conflict=conflict,
                paths=refusal.paths,
                commands=() if conflict else job.tests.commands,
                related=refusal.related,
                check=check(name),
            )
    return plans


def _variable(placeholder: str) -> str:
    return f"INTERLOCK_{placeholder.upper()}"


def expand(template: str) -> str:
    """Turn each placeholder into a reference to its variable, as one word whatever quotes are around it.

    No value ever enters the command's text, so the shell cannot read one as code.
    """
    pieces, open_ = [], [""]  # the quotes and parentheses that we are inside
    for token in _TOKEN.finditer(template):
        text, name, inside = token[0], token[1], open_[-1]
        if name and text[0] == "{":
            if name not in PLACEHOLDERS:
                hint = f"{nearest(name, PLACEHOLDERS)} Double a brace to keep it."
                raise InvalidInput(f"the repair command has an unknown placeholder {text}", hint=hint)
            reference = f"${{{_variable(name)}}}"
            text = {'"': reference, "'": f"'\"{reference}\"'"}.get(inside, f'"{reference}"')
        elif text in ("{{", "}}"):
            text = text[0]
        elif text == inside or (inside == "'" and text == "\\'"):
            open_.pop()
        elif inside != "'" and text == "$(":
            open_.append(")")
        elif inside not in ("'", '"') and text in ("'", '"', "("):
            open_.append(")" if text == "(" else text)
        pieces.append(text)
    return "".join(pieces)


def _environment(values: Mapping[str, str]) -> dict[str, str]:
    return {
        variable: value.replace("\0", "")[:_MAX_VALUE]
        for placeholder, value in values.items()
        for variable in variable_names(_variable(placeholder))
    }


def repair(job: Job, worker: Worker, attempt: Attempt, folder: Path, merge_error: str) -> RepairExecution:
    """Run the command in the worker's own worktree. The next attempt verifies what it changed."""
    assert worker.worktree and worker.repair_command
    report, plan = (folder / f"{file_name(worker.name)}.{kind}.json" for kind in ("report", "repair"))
    report.write_bytes(pretty(attempt.reports[worker.name]))
    plan.write_bytes(pretty(attempt.repair_plans[worker.name]))
    given = (worker.name, worker.worktree.root, attempt.number, report, plan, merge_error)
    policy = job.repairs.policy
    job.plane.progress(f"Repairing {worker.name}: {worker.repair_command}")
    outcome = sandbox.run(
        job.plane,
        expand(worker.repair_command),
        worker.worktree.root,
        policy=attrs.evolve(policy, readable_paths=(*policy.readable_paths, str(folder))),
        timeout=job.repairs.timeout,
        trusted=job.repairs.trusted,
        secrets=job.secrets,
        env=_environment(dict(zip(PLACEHOLDERS, map(str, given), strict=True))),
    )
    return RepairExecution(**attrs.asdict(outcome), intent_id=worker.name)
