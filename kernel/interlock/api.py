"""Tells type checkers the kernel's methods on `Plane`. It is never imported at run time."""

from interlock import admission, audit, backup, claims, context, graph, lifecycle, notices, promotion


class KernelVerbs:
    admit = admission.admit
    amend = admission.amend
    promote_scope = promotion.promote_scope
    intents = lifecycle.intents
    intent = lifecycle.intent
    activate = lifecycle.activate
    heartbeat = lifecycle.heartbeat
    complete = lifecycle.complete
    release_intent = lifecycle.release_intent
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
