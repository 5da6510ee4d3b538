"""Reading evidence back, and holding it against its files and the repository."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import attrs

from interlock import Plane
from interlock.codec import digest, parse_json
from interlock.errors import InterlockError
from interlock.wording import listing
from interlock_git import trees
from interlock_git.merging import merge_trees
from interlock_git.repo import OBJECT_ID, Repo
from interlock_land.signing import sha256

_ID = attrs.validators.matches_re(OBJECT_ID)


class _Part:
    """Evidence of other versions and tools has other fields; the signature covers those too."""

    __attrs_attrs__: ClassVar[Any]

    @classmethod
    def reshape(cls, data: Any) -> Any:
        known = {field.name for field in cls.__attrs_attrs__}
        return {key: data[key] for key in data.keys() & known} if isinstance(data, dict) else data


@attrs.frozen
class _Worker(_Part):
    base_commit: str = attrs.field(validator=_ID)
    snapshot_commit: str
    snapshot_tree: str
    patch_path: str
    patch_sha256: str
    manifest_path: str
    manifest_file_sha256: str


@attrs.frozen
class _Step(_Part):
    intent_id: str
    commit: str
    order: int = 0
    regenerated: tuple[str, ...] = ()


@attrs.frozen
class _Merge(_Part):
    applied_order: tuple[str, ...] = ()
    steps: tuple[_Step, ...] = ()
    tests: str | None = None
    error: str | None = None
    result_tree: str | None = None
    result_commit: str | None = None
    result_patch_path: str | None = None
    result_patch_sha256: str | None = None


@attrs.frozen
class Claims(_Part):
    """What evidence says that can be checked."""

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
        """Beside the evidence, so that a bundle can move. Evidence on its own names the originals."""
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
            rebuilt = self._compose(plane.at(repo.root), repo)
        except InterlockError as error:
            return f"The patches do not rebuild the result: {error.message}"
        regenerated = {path for step in merge.steps for path in step.regenerated}
        differ = [delta.path for delta in trees.diff(repo, rebuilt, result) if delta.path not in regenerated]
        return f"The workers' patches do not merge into the result: {listing(differ)}." if differ else None

    def _patched(self, repo: Repo, tree: str, recorded: str) -> str:
        return trees.apply_patch(repo, tree, self.locate(recorded).read_bytes())

    def _compose(self, plane: Plane, repo: Repo) -> str:
        from interlock_merge.commits import common_base, merge_commits

        steps = {step.intent_id: step for step in self.claims.merge.steps}
        tree = previous = self.claims.base_commit
        # Another clone lacks the snapshots of a run that moved no branch, but their trees can be rebuilt.
        known: dict[str, str] = {}
        for name in self.claims.merge.applied_order:
            worker, step = self.claims.workers[name], steps.get(name)
            at_hand = repo.resolve(previous) and repo.resolve(worker.snapshot_commit)
            shared = common_base(plane, [previous], [worker.snapshot_commit]) if at_hand else None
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
