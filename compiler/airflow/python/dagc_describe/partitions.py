"""Describes the partitions of a timetable, and the mappers of its assets."""
from __future__ import annotations

import inspect
from typing import Any, Dict

from . import values

Record = Dict[str, Any]

PERIOD_BY_MAPPER = {
    "StartOfHourMapper": "hourly",
    "StartOfDayMapper": "daily",
    "StartOfWeekMapper": "weekly",
    "StartOfMonthMapper": "monthly",
}
# The period that each window spans, and the period of its members.
PERIODS_BY_WINDOW = {
    "DayWindow": ("daily", "hourly"),
    "WeekWindow": ("weekly", "daily"),
    "MonthWindow": ("monthly", "daily"),
}


def describe_timetable(timetable: Any, tasks: list[Any]) -> Record:
    """Returns the fields that a partitioned timetable adds to the description of a schedule."""
    name = type(timetable).__name__
    if "Partition" not in name:
        return {}
    partitions: Record = {
        "run_offset": getattr(timetable, "run_offset", None) or getattr(timetable, "_run_offset", None) or 0,
        "runtime_tasks": [task.task_id for task in tasks if calls_add_partitions(task)],
    }
    if name != "PartitionedAssetTimetable":
        return {"partitions": partitions}
    partitions["default"] = describe_mapper(timetable.default_partition_mapper)
    partitions["mappers"] = [
        dict(describe_mapper(mapper), asset=describe_condition(asset))
        for asset, mapper in timetable.partition_mapper_config.items()
    ]
    return {"partitions": partitions, "assets": describe_condition(timetable.asset_condition)}


def calls_add_partitions(task: Any) -> bool:
    """Reports whether the function or the `execute` method of task mentions `add_partitions`."""
    function = getattr(task, "python_callable", None) or getattr(type(task), "execute", None)
    code = getattr(inspect.unwrap(function), "__code__", None) if function else None
    return "add_partitions" in getattr(code, "co_names", ())


def describe_condition(condition: Any) -> Record:
    """Describes an asset condition. A reference by name becomes an asset without a URI."""
    name = type(condition).__name__
    if name == "AssetNameRef":
        return {"kind": "asset", "text": "", "key": condition.name}
    if name in ("AssetAll", "AssetAny"):
        return {"kind": name[-3:].lower(), "items": [describe_condition(item) for item in condition.objects]}
    return dict(values.describe(condition))


def describe_mapper(mapper: Any) -> Record:
    """Returns the partitions that mapper requires of its asset, and those of its runs, if they differ."""
    name = type(mapper).__name__
    if not type(mapper).__module__.startswith("airflow."):
        return {"unsupported": f"the partition mapper {name} is Python code"}
    if name == "IdentityMapper":
        return {}
    if name in PERIOD_BY_MAPPER:
        return {"input": {"period": PERIOD_BY_MAPPER[name], "timezone": get_timezone(mapper)}}
    if name == "AllowedKeyMapper":
        return {"input": {"keys": sorted(set(mapper.allowed_keys))}}
    if name in ("RollupMapper", "FanOutMapper"):
        return describe_window_mapper(mapper)
    return {"unsupported": f"{name} has no counterpart"}


def describe_window_mapper(mapper: Any) -> Record:
    """Is describe_mapper for a RollupMapper or a FanOutMapper."""
    is_rollup = type(mapper).__name__ == "RollupMapper"
    window = type(mapper.window).__name__
    upstream = type(mapper.upstream_mapper).__name__
    policy = type(mapper.wait_policy).__name__ if hasattr(mapper, "wait_policy") else "WaitForAll"
    if policy != "WaitForAll":
        return {"unsupported": f"{policy} has no counterpart: a run waits for all of its input partitions"}
    if is_rollup and window == "SegmentWindow" and upstream == "FixedKeyMapper":
        return {"input": {"keys": sorted(mapper.window._segments)}, "run": {}}
    outer, inner = PERIODS_BY_WINDOW.get(window, ("", ""))
    downstream = inner if is_rollup else PERIOD_BY_MAPPER.get(type(mapper.downstream_mapper).__name__)
    if PERIOD_BY_MAPPER.get(upstream) != outer or downstream != inner:
        return {"unsupported": f"{type(mapper).__name__} with {upstream} and {window} has no counterpart"}
    if hasattr(mapper.window, "direction") and mapper.window.direction.name != "FORWARD":
        return {"unsupported": "a window that ends at its partition has no counterpart"}
    input_period, run_period = (inner, outer) if is_rollup else (outer, inner)
    timezone = get_timezone(mapper.upstream_mapper)
    return {"input": {"period": input_period, "timezone": timezone}, "run": {"period": run_period}}


def get_timezone(mapper: Any) -> str:
    """Returns the name of the timezone of a temporal mapper."""
    timezone = getattr(mapper, "_timezone", "UTC")
    return str(getattr(timezone, "name", timezone))
