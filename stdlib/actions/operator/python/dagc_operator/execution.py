"""What the adapters share: the outcome of an execution, and its termination."""

from __future__ import annotations

import os
import pwd
import signal
import sys
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Iterator

from .client import Client, Record
from .errors import AdapterError, FatalError, get_airflow_exception

# The prefix of an alias in `outlets`. In Outcome.asset_extras, the keys of an alias's record are the URIs of its assets.
ALIAS_SCHEME = "asset-alias://"


@dataclass
class Outcome:
    """How an execution ended."""

    # One of success, skipped, failed, up_for_retry, up_for_reschedule and deferred.
    state: str = "failed"
    error: BaseException | None = None
    is_fatal: bool = False
    return_value: Any = None
    skipped_task_ids: list[str] = field(default_factory=list)
    # The extra of each asset event, by URI.
    asset_extras: dict[str, Record] = field(default_factory=dict)
    # The partitions that the task named for each asset, by URI.
    asset_partitions: dict[str, list[str]] = field(default_factory=dict)
    # The fields of the reply that are specific to the state.
    details: Record = field(default_factory=dict)


def check_user(task: Any) -> None:
    """Raises FatalError if Airflow would run task as a user other than that of this process."""
    user_name = task.run_as_user or os.environ.get("AIRFLOW__CORE__DEFAULT_IMPERSONATION")
    if not user_name:
        return
    with suppress(KeyError):  # The user does not exist.
        if pwd.getpwnam(user_name).pw_uid == os.geteuid():
            return
    raise FatalError(
        f"the operator must run as the user {user_name}, but the process has the user id {os.geteuid()}; "
        f'set `run_as_user = "{user_name}"` on the task, and run it under a `dagc serve` or `dagc worker` that is root'
    )


def prepare_task(client: Client, task: Any) -> None:
    """Applies dagc's keys to the task, which is rendered and about to execute, and handles SIGTERM."""
    request = client.request
    if request["timeout_seconds"]:
        task.execution_timeout = timedelta(seconds=request["timeout_seconds"])
    if request["role"] == "sensor" and hasattr(task, "poke"):
        task.mode = "reschedule"
        task.timeout = float("inf")
    process_id = os.getpid()

    def terminate_task(_signal_number: int, _frame: object) -> None:
        if os.getpid() != process_id:
            os._exit(1)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        task.on_kill()
        task.on_kill = lambda: None  # Airflow calls it again after a timeout.
        if client.call("is_timed_out"):
            raise get_airflow_exception("AirflowTaskTimeout")("the try timed out")
        raise get_airflow_exception("AirflowTaskTerminated")("the try was stopped")

    signal.signal(signal.SIGTERM, terminate_task)


def is_fatal_error(error: BaseException | None) -> bool:
    """Reports whether error fails a task without a retry."""
    fatal_classes = [get_airflow_exception(name) for name in ("AirflowFailException", "AirflowSensorTimeout")]
    return isinstance(error, (FatalError, *fatal_classes))


@contextmanager
def log_callback_error() -> Iterator[None]:
    """Logs an exception instead of raising it, for code that cannot change the task's state."""
    try:
        yield
    except AdapterError as error:
        print(f"ERROR - a callback failed: {error}", file=sys.stderr)
    except Exception:  # noqa: BLE001
        traceback.print_exc()


def get_event_extra(event: Record) -> Record:
    """Returns the extra of one of dagc's asset events: its output, if that is a record."""
    output = event.get("output")
    return output if isinstance(output, dict) else {}


def set_link(client: Client, name: str, url: object) -> None:
    """Adds an extra link to the task's page. Links to Airflow's own pages, which are relative, are omitted."""
    if isinstance(url, str) and url.startswith(("http://", "https://")):
        client.call("set_link", Name=name, Text=url)
