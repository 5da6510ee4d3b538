"""A request for one commit that is tested already and belongs to no agent, such as that of `undo`."""

import attrs

from interlock import Plane
from interlock.errors import WrongState
from interlock_forge import publish
from interlock_forge.description import title_of
from interlock_forge.finished import retire
from interlock_forge.remotes import PREFIX, forge_of, remote_for_requests
from interlock_forge.requests import Requests, requests_lock
from interlock_land.reasons import Reason
from interlock_secrets.masking import mask
from interlock_work.reviews import Build, Submitted


def propose_commit(plane: Plane, target: str, branch: str, commit: str, title: str, body: str) -> str:
    """The request's URL, if there is a forge. From then on `pr` rebuilds it like any other."""
    remote, name = remote_for_requests(plane), branch.removeprefix(PREFIX)
    requests, start = Requests(remote, forge_of(remote), target), remote.repo.parents(commit)[0]
    with requests_lock(remote):
        requests.read()
        for each in [each for each in requests.lowest_first() if each.names == [name]]:
            retire(requests, each)
        review = next((each for each in requests.lowest_first() if each.names == [name]), None)
        # As the oldest, it goes to the bottom of any stack, and so waits for no other review.
        review = review or attrs.evolve(requests.new_review(name, commit), since=0)
        old = review.pushed
        if old and (old.shared or requests.heads.get(review.branch, old.head) != old.head):
            hint = "Run `interlock pr` to bring it up to date, or close its request."
            raise WrongState(f"somebody else has pushed to {review.branch}", hint=hint)
        remote.check(commit, name, approved=True)
        workers = (Submitted(name, commit, start, mask(f"{title}\n\n{body}"), allow=tuple(map(str, Reason))),)
        build = Build(
            workers,
            target,
            start,
            commit,
            commit,
            title_of(None, workers),
            f"It is one commit on {start[:12]}.",
        )
        is_new = old is None or (old.start, remote.repo.tree(old.head)) != (start, remote.repo.tree(commit))
        if is_new and not publish.push(requests, [attrs.evolve(review, pushing=build, problem=None)]):
            raise WrongState(f"somebody else has just pushed to {review.branch}", hint="Run it again.")
        with publish.taken_back_on_error(requests, [review.branch] if old is None else []):
            publish.propose(requests, requests.reviews[review.branch], was_pushed=is_new)
        return requests.reviews[review.branch].url
