"""Landing and integration: freeze work, check it, merge it, test it and record evidence."""

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "keygen": "interlock_land.attest:keygen",
        "verify-evidence": "interlock_land.attest:verify_evidence",
    }
