"""Prints corrections.json: the right answers where Airflow's recorded ones are not dagc's.

It shares nothing with the Go code. croniter lists the clock readings, with no
timezone, and zoneinfo places each one. Run it from this folder, with croniter installed.
"""

import json
import re
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from croniter import croniter


def cron_ticks(case, around):
    zone, text = ZoneInfo(case["timezone"]), case["schedule"]
    hourly = text == "@hourly" or text.split()[1:2] == ["*"]
    middle = around.astimezone(zone).replace(tzinfo=None)
    ticks = set()
    for step in (croniter.get_prev, croniter.get_next):
        readings = croniter(text, middle + timedelta(seconds=1))
        for _ in range(20):
            wall = step(readings, datetime)
            both = {wall.replace(tzinfo=zone, fold=fold).astimezone(timezone.utc) for fold in (0, 1)}
            exists = max(both).astimezone(zone).replace(tzinfo=None) == wall
            ticks |= both if hourly and exists else {max(both)}
    return sorted(ticks)


def duration_ticks(case, around):
    units = {"h": 3600, "m": 60, "s": 1}
    period = timedelta(seconds=sum(int(n) * units[u] for n, u in re.findall(r"(\d+)(\w)", case["schedule"])))
    start = datetime.fromisoformat(case["start_date"])
    return [start + ((around - start) // period + k) * period for k in range(-5, 12)]


def correct(case):
    kind, mode = case["timetable"].split("_")
    start, now = (datetime.fromisoformat(case[key]) for key in ("start_date", "now"))
    latest = not case["catchup"] and now > start
    ticks = (cron_ticks if kind == "cron" else duration_ticks)(case, now if latest else start)
    first = sum(tick < start for tick in ticks)
    if latest:
        first = max(first, sum(tick <= now for tick in ticks) - (2 if mode == "interval" else 1))
    fix = {"before": ticks[first - 1]} if mode == "trigger" else {}
    if case.get("suspect") or kind == "delta" and not case["catchup"]:
        end = case["end_date"] and datetime.fromisoformat(case["end_date"])
        runs = sum(not end or tick <= end for tick in ticks[first : first + 6])
        fix["ticks"] = ticks[first : first + runs + 1]
    return fix


with open("../../../spec/conformance/airflow/schedules.jsonl") as lines:
    fixes = {case["name"]: correct(case) for case in map(json.loads, lines)}
stamp = lambda t: t.strftime("%Y-%m-%dT%H:%M:%SZ")
print("{\n" + ",\n".join(f'"{name}": {json.dumps(fix, default=stamp)}' for name, fix in fixes.items() if fix) + "\n}")
