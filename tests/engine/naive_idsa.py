"""The IDSA question for one patient's native events, written from the manual alone and slow on purpose.

Every event has an order number and canonical units. `used` collects the names of the rules that came into play.
"""

from collections import namedtuple
from datetime import datetime, timedelta

DAY, NEAR = timedelta(days=1), timedelta(hours=1)
NOT_PERFORMED = ("TNP", "QNS", "haemolysed")
STOOL = ("cdiff_naat", "cdiff_toxin")
# What each readable value says of its analyte's limit. Anything else is unreadable.
BOUNDS = {"<15": "under", ">20": "meets", ">10": "open", "<0.2": "under", ">1.5": "meets", ">=1.5": "open"}

Version = namedtuple("Version", "order analyte at reported status value")
Result = namedtuple("Result", "analyte at values doubt is_invalid")


def says(analyte, value):
    if analyte in STOOL:
        return value if value in ("positive", "negative") else None
    if isinstance(value, str):
        return BOUNDS.get(value)
    return "meets" if (value >= 15 if analyte == "wbc" else value > 1.5) else "under"


def versions_of(events):
    for event in events:
        at, reported = (
            event.get(key) and datetime.fromisoformat(event[key]) for key in ("collected_at", "reported_at")
        )
        for result in event.get("results") or [{"analyte": None}]:
            yield Version(event["order_id"], result["analyte"], at, reported, event["status"], result.get("value"))


def after(one, other):
    return bool(one.reported and other.reported and one.reported > other.reported)


def beats(one, other):
    return after(one, other) if one.status == other.status else one.status == "corrected"


def results_of(order, analyte, versions, used):
    """What stands of one analyte under one order."""
    ours = [v for v in versions if v.order == order and v.status != "preliminary"]
    values = [v for v in ours if v.status == "corrected" or (v.status == "final" and v.value not in NOT_PERFORMED)]
    own = [v for v in values if v.analyte == analyte]
    draws = {v.at: [w for w in own if w.at == v.at] for v in own if v.status == "final"}
    finals, doubted = set(draws), set()
    awaited = {v.at for v in versions if v[:2] == (order, analyte) and v.status in ("final", "preliminary")}
    for fix in (v for v in own if v.status == "corrected" and v.at not in finals):
        if fix.at in awaited:
            used.add("a correction supplies a draw's first value")
            draws.setdefault(fix.at, []).append(fix)
        elif len(finals) == 1:
            used.add("a correction moves the only draw")
            draws[min(finals)].append(fix)
        else:
            draws.setdefault(fix.at, []).append(fix)
            if finals:
                used.add("a correction fits none of several draws")
                doubted |= {fix.at, *finals}

    reported = dict(draws)
    for cancel in (v for v in ours if v.status == "cancelled" and v.analyte in (analyte, None)):
        kind = "a result" if cancel.analyte else "an order"
        near = timedelta() if cancel.analyte else NEAR
        sent = {v.at for v in versions if v.order == order and v.status in ("final", "preliminary")}
        several = len(draws) > 1 or (not cancel.analyte and len(sent & {v.at for v in values}) > 1)
        # It may name a draw that has no value.
        named = [v for v in versions if v.order == order and cancel.analyte in (None, v.analyte)]
        several |= any(cancel.at and v.status != "cancelled" and abs(v.at - cancel.at) <= near for v in named)
        for at, draw in draws.items():
            later = [v for v in draw if after(v, cancel)]
            if any(abs(v.at - cancel.at) <= near for v in reported[at]) if cancel.at else not several:
                used.add("a version outlives a cancellation" if later else f"{kind} is cancelled")
                draws[at] = later
            elif not (cancel.at and several):
                used.add("a cancellation may be about another draw")
                doubted.add(at)

    for at, draw in draws.items():
        last = [v for v in draw if not any(beats(other, v) for other in draw)]
        known = [v for v in draw if says(analyte, v.value) or v.value in NOT_PERFORMED]
        known = [v for v in known if not any(beats(other, v) for other in known)]
        if len(last) < len(draw):
            used.add("a correction stands" if last[0].status == "corrected" else "the last report stands")
        if all(v.value in NOT_PERFORMED for v in last):
            used.update(["corrected to not performed"] * bool(last))
            continue
        tie = len({v.value for v in last}) > 1
        unreadable = not any(says(analyte, v.value) for v in last)
        used.update(["versions tie"] * tie, ["the last known value stands"] * bool(unreadable and known))
        standing = [v for v in last + known if v.value not in NOT_PERFORMED]
        is_invalid = {v.value for v in last if not says(analyte, v.value)} - set(NOT_PERFORMED) == {"invalid"}
        for time in {v.at for v in standing}:
            said = {v.value for v in standing if v.at == time}
            yield Result(analyte, time, said, tie or unreadable or at in doubted, is_invalid)


def meanings(result):
    return {says(result.analyte, value) for value in result.values}


def answers(events, used):
    """Each episode's label by its opening time, None if it has none, and the times of tests that leave a question."""
    versions = list(versions_of(events))
    keys = sorted({(v.order, v.analyte) for v in versions if v.analyte})
    chart = [result for key in keys for result in results_of(*key, versions, used)]
    stools, labs = ([r for r in chart if (r.analyte in STOOL) == wanted] for wanted in (True, False))

    episodes = []
    for at in sorted(r.at for r in stools if "positive" in meanings(r)):
        if episodes and at <= episodes[-1][0] + 14 * DAY:
            episodes[-1].append(at)
        else:
            episodes.append([at])

    unclear = []
    for test in (r for r in stools if r.doubt and "positive" not in meanings(r)):
        repeats = [r for r in stools if not r.doubt and test.at <= r.at <= test.at + 14 * DAY]
        # A toxin test of the same stool is no repeat of its NAAT.
        repeats = [r for r in repeats if r.at > test.at or r.analyte in (test.analyte, "cdiff_naat")]
        if test.is_invalid and repeats:
            used.add("a valid repeat closes a question")
        else:
            unclear.append(test.at)

    labels, questions = {}, set(unclear)
    for n, positives in enumerate(episodes):
        opened, next_opened = positives[0], episodes[n + 1][0] if episodes[n + 1 :] else None

        def within(at, last, opened=opened, next_opened=next_opened):
            return opened - 2 * DAY <= at <= last + 14 * DAY and not (next_opened and at >= next_opened)

        own = [r for r in labs if within(r.at, positives[-1])]
        # These would have joined the episode, had they been positive.
        inside = [at for at in unclear if opened - 2 * DAY <= at <= opened + 14 * DAY]
        questions -= set(inside)
        beyond = [r for r in labs if r not in own and any(within(r.at, at) for at in inside)]
        used.update(["a later positive lengthens an episode"] * any(r.at > opened + 14 * DAY for r in own))
        used.update(["the next episode ends one"] * bool(next_opened and next_opened < positives[-1] + 14 * DAY))

        labels[opened] = None
        if any("meets" in meanings(r) for r in own):
            used.update(["an alert stands in doubt"] * any(r.doubt for r in own))
            labels[opened] = "severe"
        elif len({r.analyte for r in own}) < 2:
            used.add("a lab is missing")
        elif any(r.doubt for r in own):
            used.add("a doubt withholds")
        elif any("open" in meanings(r) for r in own):
            used.add("a bound leaves it open")
        elif all(r.doubt for r in stools if r.at == opened and "positive" in meanings(r)):
            used.add("the opening test is in doubt")
        elif any(r.doubt or meanings(r) != {"under"} for r in beyond):
            used.add("an unclear test may have lengthened the episode")
        else:
            labels[opened] = "non-severe"
    used.update(label or "no label" for label in labels.values())
    used.update(["an open question"] * bool(questions))
    return labels, questions
