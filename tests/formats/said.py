"""These helpers list the context that was decoded."""


def contexts(decoded):
    return [one for update in decoded.updates for one in update.observations if one.context]


def moves(decoded):
    """Each is a movement, its day and hour, and its place."""
    return [
        (
            ("cancelled " if one.status == "cancelled" else "") + (one.context.movement or "seen"),
            f"{one.collected_at:%d %H:%M}",
            " ".join(filter(None, (visit.unit, visit.room, visit.bed))),
        )
        for one in contexts(decoded)
        if (visit := one.context.visit)
    ]


def stated(decoded, name):
    return [value for one in contexts(decoded) if (value := getattr(one.context, name)) is not None]


def messages(decoded):
    return [refusal.message for refusal in decoded.refusals]
