"""Tests of the time, for the operators that branch or wait on it. `at` is None for now."""
from datetime import datetime, time, timedelta, timezone


def local(at, zone):
    if zone == "UTC":
        return (at or datetime.now(timezone.utc)).astimezone(timezone.utc)
    from zoneinfo import ZoneInfo

    return local(at, "UTC").astimezone(ZoneInfo(zone))


def weekday(at, zone):
    return local(at, zone).isoweekday()


def is_past(clock, zone):
    return local(None, zone).time() > time.fromisoformat(clock)


def is_between(at, lower, upper, zone):
    """A bound is a moment, a time of day as text, or None. An upper time before the lower is on the next day."""
    now = local(at, "UTC")
    first, last = (datetime.combine(now, time.fromisoformat(bound), local(at, zone).tzinfo) if isinstance(bound, str) else bound for bound in (lower, upper))
    if isinstance(upper, str) and first and last < first:
        last += timedelta(days=1)
    return (first is None or first <= now) and (last is None or now <= last)
