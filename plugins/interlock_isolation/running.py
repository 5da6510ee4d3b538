"""Runs a command in a checkout, with the ways into the other checkouts redirected or covered."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import attrs

from interlock import Plane, sandbox
from interlock.sandbox import CommandResult, SandboxPolicy
from interlock_isolation import pythons, view
from interlock_isolation.places import Checkouts
from interlock_isolation.programs import starts_folder
from interlock_isolation.redirect import builds_folder, redirected_variables

# How sudo, snaps, rootless containers, ssh and bubblewrap itself fail in a user namespace.
_FAILS_UNDER_MOUNTS = re.compile(
    r"no new privileges|effective uid is not 0|must be (setuid|owned by uid 0)|snap-confine|newuidmap"
    r"|^bwrap: |Bad owner or permissions",
    re.MULTILINE,
)


def _showing(policy: SandboxPolicy, checkouts: Checkouts) -> SandboxPolicy:
    """An isolating sandbox must show the folders that commands are redirected to, and nothing of git's."""
    folders = [str(path) for path in checkouts.own.git_dir.glob("interlock-*") if path.is_dir()]
    written = [starts_folder(checkouts), *([builds_folder(checkouts)] if policy.repository_writable else [])]
    return attrs.evolve(
        policy,
        readable_paths=(*policy.readable_paths, str(pythons.STARTUP), *folders),
        writable_paths=(*policy.writable_paths, *(each for each in folders if Path(each) in written)),
    )


@attrs.define
class Runner:
    plane: Plane
    checkouts: Checkouts
    secrets: Sequence[str | None] = ()
    mounts_failed: bool = False  # a command could not work under the mounts, so they are not used again

    def uses_mounts(self, policy: SandboxPolicy) -> bool:
        return not self.mounts_failed and sandbox.can_bind(self.plane, policy)

    def prepare(self, policy: SandboxPolicy) -> None:
        """Ask now what the first command would, and what is then kept for all."""
        if self.checkouts.others and self.uses_mounts(policy):
            self.checkouts.untracked(self.checkouts.own.main_root)

    def environment(self, policy: SandboxPolicy, *, trusted: bool, env: Mapping[str, str]) -> dict[str, str]:
        """What a command would get, before any redirection."""
        return sandbox.environment(self.plane, policy, trusted=trusted, secrets=self.secrets) | dict(env)

    def run(
        self,
        command: str | Sequence[str],
        *,
        policy: SandboxPolicy,
        timeout: float | None,
        trusted: bool = False,
        env: Mapping[str, str] | None = None,
        as_is: Iterable[Path] = (),
        reader: Callable[[str], None] | None = None,
    ) -> CommandResult:
        """As `sandbox.run`. `as_is` names files of another checkout that are meant, such as a git hook."""
        checkouts, own = self.checkouts, self.checkouts.own
        given = self.environment(policy, trusted=trusted, env=env or {})
        added = {**(env or {}), **redirected_variables(checkouts, given)}
        searched = [str(pythons.STARTUP), (given | added).get("PYTHONPATH")]
        added["PYTHONPATH"] = os.pathsep.join(filter(None, searched))
        text = "\n".join([*([command] if isinstance(command, str) else command), *(given | added).values()])
        named = checkouts.paths_in(text)
        added.setdefault(pythons.CHECKOUTS, "\n".join(map(str, [own.root, *checkouts.listed])))
        sites = pythons.sites_in_reach(given)
        sites += (
            site
            for path in named
            if path.parent.name == "bin"
            for site in pythons.site_folders(path.parents[1])
        )
        confined = _showing(policy, checkouts)

        def start(binds: Sequence[sandbox.Bind] = ()) -> CommandResult:
            return sandbox.run(
                self.plane,
                command,
                own.root,
                policy=confined,
                timeout=timeout,
                trusted=trusted,
                secrets=self.secrets,
                env=added,
                binds=binds,
                reader=reader,
            )

        is_scratch = own.root not in checkouts.listed
        with pythons.editable_installs_kept(checkouts, set(sites)) if is_scratch else nullcontext():
            if not self.uses_mounts(policy):
                return start()
            with tempfile.TemporaryDirectory(prefix="interlock-view-", dir=own.git_dir) as folder:
                result = start(view.binds(checkouts, Path(folder), named, list(as_is)))
            if result.passed or not _FAILS_UNDER_MOUNTS.search(result.output):
                return result
            self.mounts_failed = True
            self.plane.progress("That cannot run in a mount namespace, so it runs again without one")
            return start()
