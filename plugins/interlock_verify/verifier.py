"""Every check on a set of manifests, and the reports that come of them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from interlock.admission.edits import reserved_changes
from interlock.admission.lookups import Lookups, with_lookups, write_with_lookups
from interlock.audit import latest, log
from interlock.errors import InvalidInput
from interlock.lifecycle.dependencies import outgoing
from interlock.lifecycle.records import USABLE, State, fetch
from interlock.plane import Plane
from interlock.store import Tx
from interlock_verify import batch, contracts, terms
from interlock_verify.acceptance import acceptance
from interlock_verify.model import Code, Finding, Manifest, Report, error, warning
from interlock_verify.permitted import missing_paths, scope_findings
from interlock_verify.submission import Submission, undeclared_accesses

_EVENT = "verification_completed"


def verify(
    plane: Plane,
    manifests: Sequence[Manifest],
    *,
    states: Collection[State] = USABLE,
    merging: bool = False,
    waive: Mapping[str, Collection[Code]] | None = None,
) -> dict[str, Report]:
    """A report for each manifest, whose intent must be in one of `states`.

    With `merging`, the caller goes on to merge the work, and that decides whether shared lines conflict.
    `waive` gives, by intent, findings on its own work that do not apply, such as the base in a landing.
    """
    names = Counter(manifest.intent_id for manifest in manifests)
    if twice := [name for name, count in names.items() if count > 1]:
        raise InvalidInput(f"there are two manifests for {twice[0]!r}", hint="Give one for each intent.")
    with plane.read() as tx:
        records = [fetch(tx, name, states) for name in names]
        needs = {name: {edge.depends_on_intent_id for edge in outgoing(tx, name)} for name in names}
    submissions = [
        Submission.of(plane, record, manifest) for record, manifest in zip(records, manifests, strict=True)
    ]
    waived = waive or {}
    found = {}
    for submission in submissions:
        own = _own_findings(
            submission, [other for other in submissions if other.name in needs[submission.name]]
        )
        found[submission.name] = [
            finding for finding in own if finding.code not in waived.get(submission.name, ())
        ]
    together = [*batch.missing_dependencies(submissions), *batch.conflicting_signatures(submissions)]
    if not merging:
        together += batch.overlapping_hunks(submissions)
    for name, finding in together:
        found[name].append(finding)
    return write_with_lookups(plane, partial(_record_reports, submissions, found))


def _own_findings(submission: Submission, producers: Sequence[Submission]) -> Iterator[Finding]:
    plane, intent, manifest = submission.plane, submission.intent, submission.manifest
    if manifest.owner.strip() != intent.owner:
        yield error(
            "owner_mismatch", f"The manifest is {manifest.owner}'s, but the intent is {intent.owner}'s."
        )
    yield from _base_findings(submission)
    saved = manifest.metadata.get("saved_manifests")
    for path in map(str, saved) if isinstance(saved, list) else ():
        message = f"{path} is a saved manifest, so it was not checked. Move it away before the work lands."
        yield warning("undeclared_change", message, path)
    yield from with_lookups(plane, partial(_scope_findings, submission))
    yield from undeclared_accesses(submission)
    yield from contracts.declared_contracts(plane, intent, manifest.artifacts)
    yield from contracts.preserves(
        plane,
        intent,
        [c.path for c in submission.changes],
        batch.artifacts_with_producers(submission, producers),
    )
    yield from terms.unavailable(plane, intent)
    yield from terms.drift(intent, manifest.artifacts)
    yield from acceptance(intent, manifest)


def _scope_findings(submission: Submission, facts: Lookups) -> list[Finding]:
    return [
        *(() if submission.intent.open else scope_findings(facts, submission.scope, submission.changes)),
        *missing_paths(submission.scope, submission.changes),
    ]


def _base_findings(submission: Submission) -> Iterator[Finding]:
    intent, manifest = submission.intent, submission.manifest
    pinned, advice = intent.base_commit, "Rebase the work onto it, or amend the intent's base."
    commits = [
        str(c).strip().lower()
        for c in (manifest.base_commit, manifest.metadata.get("resolved_base_commit"))
        if c
    ]
    # Where both sides name the commit, what they call it does not matter.
    given, wanted = (
        (commits, pinned) if pinned and commits else ([manifest.base_revision], intent.base_revision)
    )
    if other := next((each for each in given if each != wanted), None):
        yield error("stale_base", f"The work is based on {other}, but the intent on {wanted}. {advice}")
    elif manifest.metadata.get("base_is_ancestor") is False:
        yield error("stale_base", f"The intent's base {wanted} is not in the work's history. {advice}")


def _against_others(
    tx: Tx, facts: Lookups, submission: Submission, members: Collection[str]
) -> Iterator[Finding]:
    for edge in outgoing(tx, submission.name):
        producer = edge.depends_on_intent_id
        if edge.status == "stale":
            message = f"{producer} changed what this relies on. Read the notices, then amend the intent."
            yield error("dependency_stale", message, related=producer)
        elif edge.status == "missing":
            message = f"{producer}, which this depends on, was released. Amend the intent."
            yield error("dependency_missing", message, related=producer)
    for reserved in reserved_changes(tx, facts, submission.name, submission.changes):
        # Between declared members of one batch, their real changes are compared instead.
        if submission.intent.open or reserved.intent_id not in members:
            yield error("cross_intent_collision", f"{reserved}.", reserved.path, None, reserved.intent_id)
    yield from terms.concept_collisions(tx, submission.intent, submission.manifest.artifacts)


def _record_reports(
    submissions: Sequence[Submission], found: dict[str, list[Finding]], tx: Tx, facts: Lookups
) -> dict[str, Report]:
    reports = {
        submission.name: _report(
            submission, [*found[submission.name], *_against_others(tx, facts, submission, found)]
        )
        for submission in submissions
    }
    for submission in submissions:
        report = reports[submission.name]
        log(tx, _EVENT, submission.name, submission.intent.owner, report)
        # Unfinished work may break its contract for now; work that is called complete may not.
        if submission.record.state is State.COMPLETED:
            _mark_consumers_stale(tx, submission, report)
    return reports


def _mark_consumers_stale(tx: Tx, submission: Submission, report: Report) -> None:
    from interlock.lifecycle.staleness import invalidate

    broken = {
        f.identifier for f in report.errors if f.code.startswith("contract") and not f.related_intent_id
    }
    resources = (op.resource for op in submission.intent.operations if op.writes)
    keys = {each.dependency_key for each in resources if each.identifier in broken}
    invalidate(tx, submission.name, keys, "verification_contract_failure")


def _report(submission: Submission, found: Sequence[Finding]) -> Report:
    findings, manifest = tuple(dict.fromkeys(found)), submission.manifest
    levels = Counter(finding.severity for finding in findings)
    metrics = {
        "changed_files": len(submission.changes),
        "changed_regions": len(manifest.changed_regions),
        "observed_artifacts": len(manifest.artifacts),
        "observed_accesses": len(manifest.observed_accesses),
        "acceptance_commands": len(manifest.acceptance_results),
        "errors": levels["error"],
        "warnings": levels["warning"],
        "declared_operations": len(submission.intent.operations),
    }
    return Report(submission.name, not levels["error"], findings, metrics)


def past_reports(plane: Plane) -> list[dict[str, Any]]:
    with plane.read() as tx:
        events = list(latest(tx, [_EVENT]))[::-1]
    return [
        {
            "id": event.id,
            "intent_id": event.intent_id,
            "created_at": event.occurred_at,
            "clean": event.payload_json["clean"],
            "report_json": event.payload_json,
        }
        for event in events
    ]
