"""Landing and integration: freeze work, check it, merge it, test it and record evidence."""

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "land": "interlock_land.land:land",
        "integrate": "interlock_land.integrate:integrate",
        "keygen": "interlock_land.attest:keygen",
        "verify-evidence": "interlock_land.attest:verify_evidence",
    }
