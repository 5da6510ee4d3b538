"""The `verify-evidence` operation: checks evidence against its signature, its files and the repository."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar

import attrs

from interlock import Param, Plane, operation
from interlock.codec import canonical, digest, load, parse_json
from interlock.errors import InterlockError, InvalidInput
from interlock.wording import listing
from interlock_git import trees
from interlock_git.merging import merge_trees
from interlock_git.repo import OBJECT_ID, Repo, open_repo
from interlock_land.signing import Signature, read, sha256, signature_problem

_ID = attrs.validators.matches_re(OBJECT_ID)


class _KnownFields:
    """Ignores unknown fields, which other versions and tools write. The signature still covers them."""

    __attrs_attrs__: ClassVar[Any]

    @classmethod
    def reshape(cls, data: Any) -> Any:
        known = {field.name for field in cls.__attrs_attrs__}
        return {key: data[key] for key in data.keys() & known} if isinstance(data, dict) else data


@attrs.frozen
class _Worker(_KnownFields):
    base_commit: str = attrs.field(validator=_ID)
    snapshot_commit: str
    snapshot_tree: str
    patch_path: str
    patch_sha256: str
    manifest_path: str
    manifest_file_sha256: str


@attrs.frozen
class _Step(_KnownFields):
    intent_id: str
    commit: str
    order: int = 0
    regenerated: tuple[str, ...] = ()
    merge_base: str | None = attrs.field(default=None, validator=attrs.validators.optional(_ID))


@attrs.frozen
class _Merge(_KnownFields):
    applied_order: tuple[str, ...] = ()
    steps: tuple[_Step, ...] = ()
    tests: str | None = None
    error: str | None = None
    undoes: str | None = None
    result_tree: str | None = None
    result_commit: str | None = None
    result_patch_path: str | None = None
    result_patch_sha256: str | None = None


@attrs.frozen
class Claims(_KnownFields):
    """The fields of evidence.json that can be checked."""

    run_id: str
    attempt: int
    clean: bool
    base_commit: str = attrs.field(validator=_ID)
    workers: dict[str, _Worker] = attrs.Factory(dict)
    merge: _Merge = attrs.Factory(_Merge)
    spec_sha256: str | None = None


@attrs.frozen
class Bundle:
    claims: Claims
    folder: Path  # of the evidence file

    def files(self) -> dict[str, str]:
        """The digest of each bound file, by the path that it was written to."""
        bound: dict[str, str] = {}
        for worker in self.claims.workers.values():
            bound |= {
                worker.patch_path: worker.patch_sha256,
                worker.manifest_path: worker.manifest_file_sha256,
            }
        merge = self.claims.merge
        return bound | (
            {merge.result_patch_path: str(merge.result_patch_sha256)} if merge.result_patch_path else {}
        )

    def _split(self, recorded: str) -> tuple[Path, str]:
        """The run's folder as it was, and the path within the attempt's."""
        run, _, tail = recorded.rpartition(f"/attempt-{self.claims.attempt:02}/")
        return Path(run), tail

    def locate(self, recorded: str) -> Path:
        """The file beside the evidence, so that a bundle can move; the original if the evidence is alone."""
        alone = not any(
            (self.folder / name).exists() for name in ("workers", "result.patch", "evidence.sha256")
        )
        return Path(recorded) if alone else self.folder / self._split(recorded)[1]

    def file_problems(self) -> Iterator[str]:
        for recorded, expected in self.files().items():
            path = self.locate(recorded)
            if not path.is_file():
                yield f"{path} is missing."
            elif sha256(path.read_bytes()) != expected:
                yield f"{path} was changed after the evidence was written."
        yield from self._spec_problems()

    def _spec_problems(self) -> Iterator[str]:
        """The spec belongs to the run, so an attempt's folder that was copied alone has none."""
        run = self.folder.parent
        names = {self._split(recorded)[0].name for recorded in self.files()}
        in_run = self.folder.name.startswith("attempt-") and (
            run.name in names or (run / "result.json").exists()
        )
        if not (self.claims.spec_sha256 and in_run):
            return
        try:
            same = digest(parse_json((run / "spec.json").read_bytes(), "")) == self.claims.spec_sha256
        except (OSError, InterlockError):
            same = False
        if not same:
            yield f"{run / 'spec.json'} is missing or was changed after the evidence was written."

    def rebuild_problem(self, plane: Plane, repo: Repo) -> str | None:
        """Why the workers' patches, merged in order, or the result patch do not give the result tree."""
        merge, base = self.claims.merge, self.claims.base_commit
        if not repo.resolve(base):
            return f"{repo.root} lacks the base commit {base}."
        if not merge.result_patch_path or sorted(merge.applied_order) != sorted(self.claims.workers):
            return "The evidence names no result that is made of its workers."
        try:
            result = self._patched(repo, base, merge.result_patch_path)
            if result != merge.result_tree:
                return f"The result patch gives the tree {result}, not {merge.result_tree}."
            if (commit := repo.resolve(merge.result_commit or "")) and repo.tree(commit) != result:
                return f"The result commit {commit} does not hold the result tree."
            if merge.undoes and not self.claims.workers:  # an undo has only its result patch
                return None
            rebuilt = self._merge_patches(plane.at(repo.root), repo)
        except InterlockError as error:
            return f"The patches do not rebuild the result: {error.message}"
        regenerated = {path for step in merge.steps for path in step.regenerated}
        differ = [delta.path for delta in trees.diff(repo, rebuilt, result) if delta.path not in regenerated]
        return f"The workers' patches do not merge into the result: {listing(differ)}." if differ else None

    def _patched(self, repo: Repo, tree: str, recorded: str) -> str:
        return trees.apply_patch(repo, tree, self.locate(recorded).read_bytes())

    def _merge_patches(self, plane: Plane, repo: Repo) -> str:
        from interlock_merge.commits import common_base, merge_commits

        steps = {step.intent_id: step for step in self.claims.merge.steps}
        tree = previous = self.claims.base_commit
        # Another clone lacks the snapshots of a run that moved no branch, but their trees can be rebuilt.
        known: dict[str, str] = {}
        for name in self.claims.merge.applied_order:
            worker, step = self.claims.workers[name], steps.get(name)
            has_commits = repo.resolve(previous) and repo.resolve(worker.snapshot_commit)
            shared = common_base(plane, [previous], [worker.snapshot_commit]) if has_commits else None
            shared = (step and step.merge_base and repo.resolve(step.merge_base)) or shared
            base = known.get(worker.base_commit) or repo.resolve(worker.base_commit) or shared
            if base is None:
                raise InterlockError(f"{repo.root} lacks {worker.base_commit}, the base of {name}.")
            own = known[worker.snapshot_commit] = self._patched(repo, base, worker.patch_path)
            if own != worker.snapshot_tree:
                raise InterlockError(f"the patch of {name} gives the tree {own}, not {worker.snapshot_tree}.")
            if step is None:  # evidence without steps comes from a tool that merges as git does
                tree = merge_trees(repo, tree, own, base=base).tree
            else:
                tree = merge_commits(plane, tree, own, order=step.order, base=shared or base).marked_tree
                previous = step.commit
        return tree


@attrs.frozen
class Attestation:
    valid: bool
    evidence: str
    signature: str | None
    problems: tuple[str, ...]
    signature_valid: bool | None  # None if it was not checked
    clean: bool = False  # whether the attempt succeeded
    tests: str | None = None
    files_checked: int = 0
    rebuilt: bool | None = None  # None if it was not tried


def _view(result: Attestation) -> str:
    if not result.valid:
        return "\n".join([f"NOT valid: {result.evidence}", *(f"  {problem}" for problem in result.problems)])
    facts = ["the signature holds" if result.signature_valid else "no signature was checked"]
    facts.append(f"{result.files_checked} files match")
    facts += ["the patches rebuild the result"] if result.rebuilt else []
    facts += ["no tests ran"] if result.tests == "not_run" else []
    return f"Valid: {result.evidence}\n  " + "; ".join(facts)


def _signature_problem(
    document: object, path: Path, key_env: str | None, public_key: Path | None
) -> str | None:
    given = parse_json(read(path), str(path))
    try:
        signature = load(given, Signature, source=str(path))
    except InvalidInput as error:
        return f"Not a signature: {error.message}"
    return signature_problem(canonical(document), signature, key_env=key_env, public_key=public_key)


@operation(
    section="Verifying",
    read_only=True,
    tool="verify_evidence_bundle",
    refused=lambda r: not r.valid,
    view=_view,
)
def verify_evidence(
    plane: Plane,
    evidence_path: Annotated[Path, Param("An attempt's evidence.json.")],
    signature_path: Annotated[Path | None, Param("Its signature; by default the one beside it.")] = None,
    *,
    key_env: Annotated[str | None, Param("The variable that holds the shared secret.", trust="env")] = None,
    public_key: Annotated[Path | None, Param("The PEM file of the Ed25519 public key.")] = None,
    unsigned: Annotated[bool, Param("Check all but the signature.")] = False,
    repo_path: Annotated[Path | None, Param("Also rebuild the result in this repository.", "--repo")] = None,
) -> Attestation:
    """Check that evidence is signed, records a success, and still matches every file that it binds."""
    if sum(map(bool, (key_env, public_key, unsigned))) != 1:
        hint = "Pass --key-env NAME for a shared secret, --public-key FILE for Ed25519, or --unsigned."
        raise InvalidInput("evidence is checked with exactly one key", hint=hint)
    path = (plane.cwd / evidence_path).resolve()
    document = parse_json(read(path), str(evidence_path))
    result = Attestation(False, str(evidence_path), None, (), None)
    if not unsigned:
        signed = signature_path or evidence_path.with_suffix(".sig.json")
        pem = public_key and plane.cwd / public_key
        forged = _signature_problem(document, plane.cwd / signed, key_env, pem)
        result = attrs.evolve(result, signature=str(signed), signature_valid=not forged)
        if forged:  # the paths in it cannot be trusted
            return attrs.evolve(result, problems=(forged,))
    bundle = Bundle(claims := load(document, Claims, source=str(evidence_path)), path.parent)
    problems, rebuilt = list(bundle.file_problems()), None
    if not claims.clean:
        problems.append(
            f"Attempt {claims.attempt} of {claims.run_id} failed. {claims.merge.error or ''}".strip()
        )
    if repo_path and not problems:
        problems += filter(None, [bundle.rebuild_problem(plane, open_repo(plane.cwd / repo_path))])
        rebuilt = not problems
    return attrs.evolve(
        result,
        valid=not problems,
        problems=tuple(problems),
        clean=claims.clean,
        tests=claims.merge.tests,
        files_checked=len(bundle.files()),
        rebuilt=rebuilt,
    )
