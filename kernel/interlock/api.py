"""Tells type checkers the kernel's methods on `Plane`. It is never imported at run time."""

from interlock import audit, backup
from interlock.admission import admit, claims, promotion
from interlock.lifecycle import context, graph, leases, notices


class KernelVerbs:
    amend = admit.amend
    admit = admit.admit
    promote_scope = promotion.promote_scope
    intents = leases.intents
    intent = leases.intent
    activate = leases.activate
    heartbeat = leases.heartbeat
    complete = leases.complete
    release_intent = leases.release_intent
    ack_notice = notices.ack_notice
    notices = notices.notices
    graph = graph.graph
    context = context.context
    claim = claims.claim
    release = claims.release
    claims = claims.claims
    audit = audit.audit
    export = backup.export
    import_ = backup.import_
