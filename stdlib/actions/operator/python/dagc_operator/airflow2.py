"""The adapter for Airflow 2.10 and 2.11. It executes a real TaskInstance that is attached to no database."""

from __future__ import annotations

import logging
import socket
import traceback
from collections import defaultdict
from typing import Any

from airflow import DAG, exceptions, settings
from airflow.datasets import Dataset as Asset
from airflow.datasets import DatasetAlias as AssetAlias
from airflow.listeners.listener import get_listener_manager
from airflow.models import BaseOperator, DagBag, TaskInstance, taskinstance
from airflow.serialization.serialized_objects import BaseSerialization
from airflow.utils import timezone
from airflow.utils.task_instance_session import set_current_task_instance_session

from .client import Client, Record, parse_time
from .deferral import decode_continuation, encode_deferral
from .errors import AdapterError
from .execution import ALIAS_SCHEME, Outcome, is_fatal_error, log_callback_error, prepare_task, set_link
from .metadata2 import Metadata, build_dataset_event

__all__ = ["DAG", "Asset", "AssetAlias", "BaseOperator", "DagBag", "build_context", "connect", "execute_task", "initialize"]

CALLBACK_NAMES = {
    "success": "on_success_callback",
    "skipped": "on_skipped_callback",
    "up_for_retry": "on_retry_callback",
    "failed": "on_failure_callback",
}


def initialize() -> None:
    """Sends the task's log to the console instead of a file, and prepares the ORM classes."""
    from sqlalchemy.orm import configure_mappers

    for logger_name in ("airflow.task", "airflow.processor"):
        logger = logging.getLogger(logger_name)
        logger.handlers.clear()
        logger.propagate = True
    configure_mappers()


def connect(client: Client) -> None:
    """Routes the metadata queries that dagc can answer to dagc."""
    Metadata(client).install()


def build_context(client: Client, task: Any, conf: Record) -> Any:
    """Creates client.task_instance, and returns its template context."""
    request = client.request
    task_instance = TaskInstance(task, run_id=client.context["run_id"], map_index=client.context["map_index"])
    task_instance.dag_run = Metadata(client).build_dag_run(request["run"], conf)
    task_instance.state = "running"
    task_instance.try_number = client.context["try_number"]
    task_instance.max_tries = request["max_tries"]
    task_instance.start_date = parse_time(request["start_time"])
    task_instance.hostname = socket.gethostname()
    continuation = decode_continuation(client, BaseOperator, BaseSerialization)
    task_instance.next_method, task_instance.next_kwargs = continuation
    task_instance.task = task.prepare_for_execution()
    client.task_instance = task_instance
    context = task_instance.get_template_context(ignore_param_exceptions=False)
    context["triggering_dataset_events"] = defaultdict(list)
    for event in client.context["events"] or ():
        context["triggering_dataset_events"][event["asset"]].append(build_dataset_event(event))
    return context


def run_operator(client: Client, context: Any, outcome: Outcome) -> None:
    """Renders and executes the task, and records how it ended."""
    execute = taskinstance._execute_task

    def execute_prepared_task(task_instance: Any, *arguments: Any) -> Any:
        prepare_task(client, task_instance.task)
        result = execute(task_instance, *arguments)
        outcome.return_value = result if task_instance.task.do_xcom_push else None
        return result

    taskinstance._execute_task = execute_prepared_task
    try:
        session = settings.Session()
        with set_current_task_instance_session(session=session):
            # test_mode only omits saving the rendered fields. The context's test_mode stays False.
            client.task_instance._execute_task_with_callbacks(context, test_mode=True, session=session)
        outcome.state = "success"
    except exceptions.TaskDeferred as deferral:
        outcome.state = "deferred"
        outcome.details["deferral"] = encode_deferral(deferral, BaseSerialization)
    except exceptions.AirflowSkipException as skip:
        outcome.state = "skipped"
        outcome.details["message"] = str(skip)
    except exceptions.AirflowRescheduleException as reschedule:
        outcome.state = "up_for_reschedule"
        outcome.details["reschedule_time"] = reschedule.reschedule_date
    except BaseException as error:  # noqa: BLE001 - any exception fails the task
        if not isinstance(error, AdapterError):
            traceback.print_exc()
        outcome.error = error
        outcome.is_fatal = is_fatal_error(error) or isinstance(error, exceptions.AirflowTaskTerminated)
        outcome.state = "up_for_retry" if client.request["will_retry"] and not outcome.is_fatal else "failed"


def run_callbacks(task_instance: Any, context: Any, outcome: Outcome) -> None:
    """Calls the callbacks and listeners of the final state, and sends the alert email."""
    task = task_instance.task
    task_instance.state = outcome.state
    task_instance.end_date = timezone.utcnow()
    task_instance.set_duration()
    if outcome.error:
        context["exception"] = outcome.error
    taskinstance._run_finished_callback(callbacks=getattr(task, CALLBACK_NAMES[outcome.state]), context=context)
    listeners = get_listener_manager().hook
    arguments = {"previous_state": "running", "task_instance": task_instance, "session": None}
    if outcome.state == "success":
        listeners.on_task_instance_success(**arguments)
    elif outcome.error:
        listeners.on_task_instance_failed(error=outcome.error, **arguments)
        if task.email and (task.email_on_failure if outcome.state == "failed" else task.email_on_retry):
            task_instance.email_alert(outcome.error, task)


def collect_asset_extras(task: Any, outlet_events: Any) -> dict[str, Record]:
    """Returns the extra of each dataset that task updates, directly or through an alias."""
    extras = {outlet.uri: outlet_events[outlet].extra for outlet in task.outlets if isinstance(outlet, Asset)}
    for accessor in outlet_events._dict.values():
        for event in getattr(accessor, "dataset_alias_events", ()):
            extras[event["dest_dataset_uri"]] = event["extra"]
            extras.setdefault(ALIAS_SCHEME + event["source_alias_name"], {})[event["dest_dataset_uri"]] = None
    return extras


def execute_task(client: Client, task: Any, conf: Record) -> Outcome:
    """Renders and executes task, and runs its callbacks."""
    outcome = Outcome()
    context = build_context(client, task, conf)
    task_instance = client.task_instance
    run_operator(client, context, outcome)
    if outcome.state == "success":
        outcome.asset_extras = collect_asset_extras(task_instance.task, context["outlet_events"])
    if outcome.state in CALLBACK_NAMES:
        with log_callback_error():
            run_callbacks(task_instance, context, outcome)
    for link in task_instance.task.operator_extra_links:
        with log_callback_error():
            set_link(client, link.name, task_instance.task.get_extra_links(task_instance, link.name))
    return outcome
