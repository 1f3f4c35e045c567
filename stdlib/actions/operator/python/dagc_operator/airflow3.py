"""The adapter for Airflow 3.1 to 3.4. It calls the Task SDK's task runner, and replaces the runner's supervisor."""

from __future__ import annotations

import importlib
import logging
import sys
import traceback
import uuid
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import structlog
from airflow.sdk import DAG, Asset, AssetAlias, BaseOperator
from airflow.sdk.api.datamodels import _generated as models
from airflow.sdk.execution_time import task_runner

from .approval import encode_wait, is_approval_trigger
from .client import Client, Record, parse_time
from .deferral import decode_continuation, encode_deferral
from .errors import AdapterError, get_airflow_exception
from .execution import ALIAS_SCHEME, Outcome, is_fatal_error, log_callback_error, prepare_task, set_link
from .supervisor3 import Supervisor, build_dag_run, build_model

__all__ = ["DAG", "Asset", "AssetAlias", "BaseOperator", "DagBag", "build_context", "connect", "execute_task", "initialize"]

IS_AIRFLOW_3_1 = "upstream_map_indexes" in models.TIRunContext.model_fields
DagBag = importlib.import_module("airflow.models.dagbag" if IS_AIRFLOW_3_1 else "airflow.dag_processing.dagbag").DagBag

# The modules that the task runner imports during every try.
RUNNER_MODULES = (
    "airflow.exceptions",
    "airflow.plugins_manager",
    "airflow.sdk.bases.sensor",
    "airflow.sdk.execution_time.cache",
    "airflow.sdk.execution_time.secrets.execution_api",
    "airflow.sdk.execution_time.supervisor",
    "airflow.serialization.serde" if IS_AIRFLOW_3_1 else "airflow.sdk.serde",
    "airflow.serialization.serialized_objects",
)


class RunnerLogger:
    """The task runner's logger, without the markers for Airflow's log viewer and the tracebacks of dagc's errors."""

    def __init__(self) -> None:
        self.logger = structlog.get_logger(logger_name="task")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.logger, name)

    def info(self, message: str, *arguments: Any, **keywords: Any) -> None:
        """Logs message, unless it is a marker or reports a step of the runner."""
        if not str(message).startswith(("::", "Pushing xcom")):
            self.logger.info(message, *arguments, **keywords)

    def exception(self, message: str, *arguments: Any, **keywords: Any) -> None:
        """Logs message with the current exception."""
        if not isinstance(sys.exc_info()[1], AdapterError):
            self.logger.error(message, *arguments, **keywords)
            traceback.print_exc()


def initialize() -> None:
    """Imports what every try needs."""
    for module_name in RUNNER_MODULES:
        importlib.import_module(module_name)
    logging.getLogger("airflow.stats").setLevel(logging.WARNING)  # It reports every fork.


def connect(client: Client) -> None:
    """Routes the Task SDK's requests to dagc."""
    task_runner.SUPERVISOR_COMMS = Supervisor(client)


def find_upstream_map_indexes(client: Client, task: Any) -> Record:
    """Returns which instances of each upstream task in a mapped group the task reads. From 3.2 the SDK does this."""
    map_indexes: Record = {}
    for upstream in task.upstream_list:
        group = upstream.get_closest_mapped_task_group()
        if group is not None and group is task.get_closest_mapped_task_group():
            map_indexes[upstream.task_id] = client.context["map_index"]
        elif group is not None:
            map_indexes[upstream.task_id] = list(range(client.count_instances(upstream.task_id)))
    return map_indexes


def get_serializer() -> Any:
    """Returns the object that serializes the arguments of triggers and of the method that resumes a task."""
    if IS_AIRFLOW_3_1:
        return importlib.import_module("airflow.serialization.serialized_objects").BaseSerialization
    return importlib.import_module("airflow.sdk.serde")


def build_context(client: Client, task: Any, conf: Record) -> Any:
    """Creates client.task_instance, and returns its template context."""
    request, context = client.request, client.context
    task_runner.SUPERVISOR_COMMS.index_assets(task)
    next_method, next_kwargs = decode_continuation(client, BaseOperator, get_serializer())
    run_context = build_model(
        models.TIRunContext,
        dag_run=build_dag_run(client, request["run"], conf, task_runner.SUPERVISOR_COMMS.build_consumed_events()),
        max_tries=request["max_tries"],
        should_retry=request["will_retry"],
        task_reschedule_count=request["continuation"]["reschedule_count"],
        next_method=next_method,
        next_kwargs=get_serializer().serialize(next_kwargs) if next_method else None,
        upstream_map_indexes=find_upstream_map_indexes(client, task) if IS_AIRFLOW_3_1 else None,
    )
    instance_name = "/".join(str(context[key]) for key in ("dag_id", "run_id", "task_id", "map_index", "try_number"))
    client.task_instance = task_runner.RuntimeTaskInstance.model_construct(
        id=uuid.uuid5(uuid.NAMESPACE_URL, instance_name),
        dag_version_id=uuid.uuid5(uuid.NAMESPACE_URL, context["dag_id"]),
        dag_id=client.dag_id,
        task_id=task.task_id,
        run_id=context["run_id"],
        try_number=context["try_number"],
        map_index=context["map_index"],
        task=task,
        bundle_instance=SimpleNamespace(name="dagc", version=None, path=Path(request["dags_directory"])),
        _ti_context_from_server=run_context,
        max_tries=request["max_tries"],
        start_date=parse_time(request["start_time"]),
        state=models.TaskInstanceState.RUNNING,
    )
    return client.task_instance.get_template_context()


def wrap_runner(client: Client, outcome: Outcome) -> None:
    """Intercepts the steps of the task runner whose inputs or results its messages do not carry."""
    execute = task_runner._execute_task
    defer = task_runner._defer_task

    def execute_prepared_task(context: Any, ti: Any, log: Any) -> Any:
        prepare_task(client, ti.task)
        try:
            result = execute(context=context, ti=ti, log=log)
        except get_airflow_exception("AirflowSkipException") as skip:
            outcome.details["message"] = str(skip)
            raise
        outcome.return_value = result if ti.task.do_xcom_push else None
        return result

    def defer_task(deferral: Any, *arguments: Any, **keywords: Any) -> Any:
        if is_approval_trigger(deferral.trigger):
            outcome.details["deferral"] = encode_wait(deferral, task_runner.SUPERVISOR_COMMS.question, get_serializer())
        else:
            outcome.details["deferral"] = encode_deferral(deferral, get_serializer())
        return defer(deferral, *arguments, **keywords)

    def await_input(wait: Any, *_arguments: Any, **_keywords: Any) -> Any:
        outcome.details["deferral"] = encode_wait(wait, task_runner.SUPERVISOR_COMMS.question, get_serializer())
        return None, models.TaskInstanceState.DEFERRED

    task_runner._execute_task = execute_prepared_task
    task_runner._defer_task = defer_task
    task_runner._await_input_task = await_input  # Airflow 3.3 and later call it.


def collect_asset_extras(message: Any) -> dict[str, Record]:
    """Returns the extra of each asset that a SucceedTask message updates, directly or through an alias."""
    extras: dict[str, Record] = {outlet.uri: {} for outlet in message.task_outlets or () if outlet.uri}
    for event in message.outlet_events or ():
        uri = event["dest_asset_key"]["uri"]
        if uri in extras or "source_alias_name" in event:
            extras[uri] = event["extra"]
        if "source_alias_name" in event:
            extras.setdefault(ALIAS_SCHEME + event["source_alias_name"], {})[uri] = None
    return extras


def collect_asset_partitions(message: Any) -> dict[str, list[str]]:
    """Returns the arguments of `add_partitions` in a SucceedTask message, by the URI of each asset."""
    partitions: dict[str, list[str]] = {}
    for event in message.outlet_events or ():
        if event.get("partition_key"):
            partitions.setdefault(event["dest_asset_key"]["uri"], []).append(event["partition_key"])
    return partitions


def execute_task(client: Client, task: Any, conf: Record) -> Outcome:
    """Renders and executes task, and runs its callbacks."""
    outcome = Outcome()
    wrap_runner(client, outcome)
    context = build_context(client, task, conf)
    task_instance = client.task_instance
    log = RunnerLogger()
    if hasattr(task_runner, "_register_deserialization_allowed_classes"):
        task_runner._register_deserialization_allowed_classes(task.dag, log)
    state, message, outcome.error = task_runner.run(task_instance, context, log)
    is_retry_rejected = state == models.TaskInstanceState.FAILED and client.request["will_retry"]
    outcome.is_fatal = is_retry_rejected or is_fatal_error(outcome.error)
    if outcome.is_fatal:
        state = task_instance.state = models.TaskInstanceState.FAILED
    outcome.state = state.value
    outcome.skipped_task_ids = task_runner.SUPERVISOR_COMMS.skipped_task_ids
    if outcome.state == "success":
        outcome.asset_extras = collect_asset_extras(message)
        outcome.asset_partitions = collect_asset_partitions(message)
    outcome.details["reschedule_time"] = getattr(message, "reschedule_date", None)
    outcome.details["retry_delay_seconds"] = getattr(message, "retry_delay_seconds", None)
    context["exception"] = outcome.error
    with log_callback_error():
        task_runner.finalize(task_instance, state, context, log, outcome.error)
    for link in task_instance.task.operator_extra_links:
        with log_callback_error():
            set_link(client, link.name, client.pushed_xcoms.get(link.xcom_key))
    return outcome
