"""Landing and integration: freeze work, check it, merge it, test it and record evidence."""

from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock import Plane

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "land": "interlock_land.land:land",
        "integrate": "interlock_land.integrate:integrate",
        "keygen": "interlock_land.signing:keygen",
        "verify-evidence": "interlock_land.verify_evidence:verify_evidence",
    }


@hookimpl
def interlock_own_work(plane: "Plane", intent_id: str) -> tuple[str, str] | None:
    from interlock_land.own_work import own_work

    return own_work(plane, intent_id)
