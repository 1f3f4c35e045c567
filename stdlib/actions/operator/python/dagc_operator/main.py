"""Runs one try: reads the request, executes the task and sends the reply."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import tempfile
import traceback
import uuid
from types import ModuleType
from typing import Any

from . import environment, loader
from .client import Channel, Client, Record
from .errors import AdapterError, FatalError, list_exception_types, summarize_error
from .execution import ALIAS_SCHEME, Outcome, check_user
from .graph_check import get_checked_task
from .values import reply as encode_output

CHANNEL_FD = 4
# The XCom in which Airflow's SkipMixin records the tasks that it follows or skips.
SKIP_KEY = "skipmixin_key"


def apply_skips(client: Client, task: Any, outcome: Outcome) -> None:
    """Skips the tasks that the operator has skipped, or converts them to the result that the task's role needs."""
    decision = client.pushed_xcoms.get(SKIP_KEY, {})
    skipped_ids = {*outcome.skipped_task_ids, *decision.get("skipped", ())}
    if "followed" in decision:
        skipped_ids |= task.downstream_task_ids - set(decision["followed"])
    role = client.request["role"]
    if role == "branch" and "followed" in decision:
        outcome.return_value = [client.resolve_task_id(task_id) for task_id in decision["followed"]]
    elif role == "short_circuit" and hasattr(task, "skip"):
        outcome.return_value = not skipped_ids
    elif skipped_ids:
        client.call("skip_downstream", TaskIDs=sorted(client.resolve_task_id(task_id) for task_id in skipped_ids))


def add_asset_events(adapter: ModuleType, client: Client, outcome: Outcome) -> None:
    """Records the events that have an extra, or whose asset is not among the task's `outlets`."""
    outlets = client.request["outlets"]
    # Airflow normalizes a URI.
    declared_uris = {adapter.Asset(uri).uri: uri for uri in outlets if not uri.startswith(ALIAS_SCHEME)}
    for alias in outlets:
        if alias.startswith(ALIAS_SCHEME):
            resolved_uris = [declared_uris.get(uri, uri) for uri in outcome.asset_extras.get(alias, ())]
            client.call("add_asset_event", Name=alias, Value=resolved_uris)
    for uri, names in outcome.asset_partitions.items():
        client.call("set_asset_partitions", Name=declared_uris.get(uri, uri), Partitions=names)
    for uri, extra in outcome.asset_extras.items():
        if (extra or uri not in declared_uris) and not uri.startswith(ALIAS_SCHEME):
            client.call("add_asset_event", Name=declared_uris.get(uri, uri), Value=extra)


def build_output(client: Client, outcome: Outcome) -> Record:
    """Returns the fields of the reply that carry the return value as plain JSON."""
    output_type = client.request["output"]
    serialized_value = client.pushed_xcoms.get("return_value")
    if not output_type:
        return {}
    encoded = encode_output(serialized_value if outcome.return_value is None else outcome.return_value, output_type)
    if encoded.startswith("="):
        return {"output": encoded[1:]}
    if output_type["kind"] == "any":  # Only Airflow can serialize it, as with a DataFrame.
        return {"output": json.dumps(serialized_value)}
    return {"state": "failed", "message": encoded[1:]}


def execute_request(client: Client) -> Record:
    """Executes the requested task or dag callback, and returns the reply."""
    request = client.request
    adapter = environment.load_adapter()
    environment.add_source_roots(request["source_roots"])
    environment.set_directories(request["dags_directory"], request["plugins_directory"])
    adapter.connect(client)
    if not request["file"]:
        task = loader.build_operator(adapter, client)
    elif request["callback"]:
        run_dag_callback(adapter, client, loader.load_dag(adapter, client))
        return {"state": "success"}
    else:
        task = get_checked_task(client, loader.load_dag(adapter, client))
    check_user(task)
    outcome: Outcome = adapter.execute_task(client, task, loader.select_conf(client, task.dag, task))
    reply = {"state": outcome.state, "is_fatal": outcome.is_fatal, **outcome.details}
    if outcome.error:
        reply["message"] = summarize_error(outcome.error, request["source_roots"])
        reply["exception_types"] = list_exception_types(outcome.error)
    if outcome.state == "success":
        apply_skips(client, client.task_instance.task, outcome)
        add_asset_events(adapter, client, outcome)
        reply.update(build_output(client, outcome))
    return reply


def run_dag_callback(adapter: ModuleType, client: Client, dag: Any) -> None:
    """Calls a callback of dag, with the context of the task that failed, or else of the dag's last task."""
    callbacks = getattr(dag, client.request["callback"])
    if not callbacks:
        raise FatalError(f"the dag `{dag.dag_id}` has no {client.request['callback']}")
    failed_id = (client.context["failure"] or {}).get("task_id")
    airflow_ids = {task["id"]: airflow_id for airflow_id, task in client.get_graph().items()}
    task = dag.task_dict.get(airflow_ids.get(failed_id), dag.tasks[-1])
    context = adapter.build_context(client, task, loader.select_conf(client, dag, task))
    context["reason"] = "success" if client.request["callback"] == "on_success_callback" else "task_failure"
    for callback in callbacks if isinstance(callbacks, list) else [callbacks]:
        callback(context)


def preload_airflow() -> None:
    """Imports Airflow. If it is missing or unsupported, the try meets the same error and reports it."""
    with contextlib.suppress(FatalError):
        environment.load_adapter()


def run_try() -> None:
    """Runs the try whose request dagc serves on the channel."""
    os.set_inheritable(CHANNEL_FD, False)
    channel = Channel(socket.socket(fileno=CHANNEL_FD).makefile("rwb"))
    client = Client(channel, channel.call("get_request"))
    process_id = os.getpid()
    # Only a subprocess that imports Airflow creates this directory.
    log_directory = os.path.join(tempfile.gettempdir(), f"dagc-airflow-{uuid.uuid4()}")
    environment.apply_settings(log_directory)
    try:
        reply = execute_request(client)
    except AdapterError as error:
        reply = {"state": "failed", "is_fatal": isinstance(error, FatalError), "message": str(error)}
    except Exception as error:  # noqa: BLE001 - any exception fails the task
        traceback.print_exc()
        reply = {"state": "failed", "message": summarize_error(error, client.request["source_roots"])}
        reply["exception_types"] = list_exception_types(error)
    if os.getpid() == process_id:  # A process that the task has forked does not reply.
        shutil.rmtree(log_directory, ignore_errors=True)
        channel.call("finish", **reply)
