"""Recognizes a timetable written in Python whose data intervals are consecutive and of one length."""

from __future__ import annotations

import datetime
from typing import Any

SAMPLED_PERIOD = datetime.timedelta(days=10 * 366)
MAX_SAMPLED_RUNS = 4000


def find_fixed_interval(timetable: Any, start_date: Any) -> tuple[Any, datetime.timedelta] | None:
    """Returns the start and length of the first interval, if the runs of SAMPLED_PERIOD all repeat that length."""
    from airflow.timetables.base import TimeRestriction

    restriction = TimeRestriction(earliest=start_date, latest=None, catchup=True)
    intervals: list[Any] = []
    for _ in range(MAX_SAMPLED_RUNS):
        previous = intervals[-1] if intervals else None
        try:
            run = timetable.next_dagrun_info(last_automated_data_interval=previous, restriction=restriction)
            interval = run.data_interval
            is_regular = run.run_after == interval.end and (previous is None or previous.end == interval.start)
        except Exception:  # noqa: BLE001 - The timetable is the user's code, and may also return no run.
            return None
        intervals.append(interval)
        first = intervals[0]
        if not is_regular or count_seconds(interval.start, interval.end) != count_seconds(first.start, first.end):
            return None
        if count_seconds(first.start, interval.end) >= SAMPLED_PERIOD.total_seconds():
            return first.start, datetime.timedelta(seconds=count_seconds(first.start, first.end))
    return None


def count_seconds(start: datetime.datetime, end: datetime.datetime) -> float:
    return end.timestamp() - start.timestamp()
