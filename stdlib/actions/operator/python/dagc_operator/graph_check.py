"""Detects that an Airflow file's graph has changed since it was imported."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any, Callable, Iterable

from .client import Client
from .errors import FatalError


def find_ancestors(task_id: str, get_upstream_ids: Callable[[str], Iterable[str]]) -> set[str]:
    """Returns the transitive closure of get_upstream_ids."""
    ancestors: set[str] = set()
    pending_ids = [task_id]
    while pending_ids:
        new_ids = set(get_upstream_ids(pending_ids.pop())) - ancestors
        ancestors |= new_ids
        pending_ids += new_ids
    return ancestors


def find_edge_difference(client: Client, dag: Any, task: Any) -> str | None:
    """Compares the sets of tasks, and the task's dependencies. dagc's dag may have more tasks than the file's."""
    graph = client.get_graph()
    task_id = task.task_id
    for missing_id in sorted(dag.task_dict.keys() - graph.keys()):
        return f"the file has the task `{missing_id}`, and the dag does not"
    dagc_ancestors = find_ancestors(task_id, lambda each: graph[each]["upstream"])
    for upstream_id in sorted(task.upstream_task_ids - dagc_ancestors):
        return f"`{task_id}` depends on `{upstream_id}` in the file, and not in the dag"
    file_ancestors = find_ancestors(task_id, lambda each: dag.task_dict[each].upstream_task_ids)
    for upstream_id in graph[task_id]["upstream"]:
        if upstream_id in dag.task_dict and upstream_id not in file_ancestors:
            return f"`{task_id}` depends on `{upstream_id}` in the dag, and not in the file"
    return None


def find_mapping_difference(client: Client, task: Any) -> str | None:
    """Compares whether the task is mapped and, if it is mapped over literals, its number of instances."""
    map_index = client.context["map_index"]
    expanded = task if hasattr(task, "partial_kwargs") else task.get_closest_mapped_task_group()
    if (expanded is None) != (map_index < 0):
        return f"`{task.task_id}` is mapped only in the {'file' if map_index < 0 else 'dag'}"
    if expanded is None:
        return None
    expand_input = task._get_specified_expand_input() if expanded is task else expanded._expand_input
    # expand() has a dict of axes, and expand_kwargs() has one axis.
    axes = list(expand_input.value.values()) if isinstance(expand_input.value, dict) else [expand_input.value]
    if not all(isinstance(axis, (Sequence, dict)) for axis in axes):
        return None  # The length depends on an XCom.
    expected_count = math.prod(len(axis) for axis in axes)
    if map_index >= expected_count or (map_index == 0 and client.count_instances(task.task_id) != expected_count):
        return f"`{task.task_id}` has {expected_count} instances in the file, and a different number in the dag"
    return None


def get_checked_task(client: Client, dag: Any) -> Any:
    """Returns the requested task of dag, or raises FatalError if the graphs differ."""
    request = client.request
    task = dag.task_dict.get(request["task_id"])
    difference: str | None = f"the file has no task `{request['task_id']}`"
    if task is not None:
        difference = find_mapping_difference(client, task)
    if not difference and request["check_graph"]:
        difference = find_edge_difference(client, dag, task)
    if difference:
        file_name = os.path.basename(request["file"])
        raise FatalError(
            f"{file_name} no longer matches this dag: {difference}; import it again with `dagc import airflow`"
        )
    return task
