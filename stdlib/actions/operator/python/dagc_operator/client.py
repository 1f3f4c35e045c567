"""The try's connection to dagc. requests.go serves it."""

from __future__ import annotations

import json
import re
import signal
import threading
from datetime import datetime
from io import BufferedIOBase
from typing import Any, Dict

from .errors import AdapterError, FatalError

Record = Dict[str, Any]

ZERO_TIME = "0001-01-01T00:00:00Z"


def parse_time(text: str | None) -> Any:
    """Converts a Go time to a pendulum.DateTime in UTC, or to None if it is the zero time."""
    import pendulum

    return pendulum.parse(text).in_timezone("UTC") if text and text != ZERO_TIME else None


def encode_time(value: object) -> str:
    """Formats a datetime in a request."""
    if not isinstance(value, datetime):
        raise TypeError(f"a value of type {type(value).__name__} cannot be sent to dagc")
    return (value if value.tzinfo else value.astimezone()).isoformat()


class Channel:
    """Sends requests to dagc, as one line of JSON each, and waits for their responses."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self.stream = stream
        self.lock = threading.RLock()

    def call(self, method: str, **arguments: Any) -> Any:
        """Returns the method's result, or None if what it requests does not exist."""
        line = json.dumps({"method": method, "arguments": arguments}, default=encode_time, allow_nan=False)
        # A signal handler may send a request of its own, or raise an exception that would leave a response unread.
        signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGALRM})
        try:
            with self.lock:
                self.stream.write(line.encode() + b"\n")
                self.stream.flush()
                response = json.loads(self.stream.readline())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        if response.get("error"):
            raise (FatalError if response.get("is_denied") else AdapterError)(response["error"])
        return response.get("result")


def find_connection_ids(value: Any, is_connection_id: bool = False, depth: int = 0) -> set[str]:
    """Returns the strings in value that are under a key that contains `conn_id`."""
    if isinstance(value, str):
        return {value} if is_connection_id else set()
    if depth > 8:
        return set()
    if hasattr(type(value), "notify"):  # A notifier, used as a callback.
        value = vars(value)
    children: list[tuple[Any, bool]] = []
    if isinstance(value, dict):
        children = [(child, "conn_id" in str(key)) for key, child in value.items()]
    elif isinstance(value, (list, tuple)):
        children = [(child, is_connection_id) for child in value]
    return {found for child, is_id in children for found in find_connection_ids(child, is_id, depth + 1)}


class Client:
    """dagc's state, addressed by Airflow's ids. The keys of queries and results are the fields of Go's types."""

    def __init__(self, channel: Channel, request: Record) -> None:
        self.call = channel.call
        self.request = request
        self.context: Record = request["context"]
        self.dag_id: str = request["dag_id"]
        # The running task instance, once it exists.
        self.task_instance: Any = None
        # The XComs that this try has set, in Airflow's serialized form.
        self.pushed_xcoms: Record = {}
        self.masked_patterns: set[str] = set()
        self.graph: dict[str, Record] | None = None
        # Whether the timetable of the Airflow file's dag gives each run an empty data interval.
        self.has_empty_intervals = False

    def get_graph(self) -> dict[str, Record]:
        """Returns the tasks of dagc's dag by their Airflow ids."""
        if self.graph is None:
            tasks = self.call("list_tasks")
            airflow_ids = {task["id"]: task["airflow_id"] for task in tasks}
            for task in tasks:
                task["upstream"] = [airflow_ids[task_id] for task_id in task["upstream"]]
            self.graph = {task["airflow_id"]: task for task in tasks}
            self.graph.update({task["airflow_id"]: task for task in tasks if task["id"] == self.context["task_id"]})
        return self.graph

    def resolve_dag_id(self, dag_id: str | None) -> str:
        """Converts Airflow's id of a dag to dagc's."""
        return str(self.context["dag_id"]) if dag_id is None or dag_id == self.dag_id else dag_id

    def resolve_task_id(self, task_id: str, dag_id: str | None = None) -> str:
        """Converts Airflow's id of a task to dagc's."""
        if dag_id not in (None, self.dag_id):
            return task_id
        if task_id == self.request["task_id"]:
            return str(self.context["task_id"])
        if not self.request["file"]:
            return task_id
        return str(self.get_graph().get(task_id, {"id": task_id})["id"])

    def get_connection(self, connection_id: str) -> Record | None:
        """Returns the fields of Airflow's Connection, with `extra` as JSON text."""
        attributes = vars(self.task_instance.task) if self.task_instance else {}
        is_named = connection_id in find_connection_ids(attributes)
        fields: Record | None = self.call("get_connection", ID=connection_id, IsNamedByCode=is_named)
        if fields is None:
            return None
        extra = json.dumps(fields["extra"]) if fields.get("extra") else None
        # dagc masks the sensitive fields of the extra. Airflow masks all of its text, which would make each a secret.
        self.masked_patterns.add(re.escape(extra or ""))
        return {**fields, "conn_id": connection_id, "conn_type": fields.get("conn_type", "generic"), "extra": extra}

    def sync_secrets(self, masker: Any) -> None:
        """Makes dagc mask the secrets that Airflow's masker has gained, which it keeps as escaped patterns."""
        for pattern in masker.patterns - self.masked_patterns:
            self.masked_patterns.add(pattern)
            self.call("add_secret", Text=re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL))

    def list_xcoms(
        self,
        key: str,
        task_id: str,
        dag_id: str | None = None,
        run_id: str | None = None,
        map_index: int | None = None,
        include_prior_runs: bool = False,
    ) -> list[Record]:
        """Returns the XComs of one instance, or of all if map_index is None. A None result is not an XCom."""
        xcoms = self.call(
            "list_xcoms",
            DagID=self.resolve_dag_id(dag_id),
            RunID=run_id,
            TaskID=self.resolve_task_id(task_id, dag_id),
            Key=key,
            MapIndex=map_index,
            IncludePriorRuns=include_prior_runs,
        )
        return [xcom for xcom in xcoms or () if xcom["Value"] is not None or key != "return_value"]

    def set_xcom(self, key: str, value: Any, instance_key: tuple[str, str, str] | None = None) -> None:
        """Stores a serialized value. instance_key contains the dag, run and task ids that the caller has specified."""
        self.require_own_instance(instance_key)
        self.call("set_xcom", Name=key, Value=value)
        self.pushed_xcoms[key] = value

    def delete_xcom(self, key: str, instance_key: tuple[str, str, str] | None = None) -> None:
        """Deletes an XCom. instance_key is as in set_xcom."""
        self.require_own_instance(instance_key)
        self.call("delete_xcom", Name=key)
        self.pushed_xcoms.pop(key, None)

    def require_own_instance(self, instance_key: tuple[str, str, str] | None) -> None:
        """Raises FatalError if instance_key identifies another task instance."""
        if instance_key and instance_key != (self.dag_id, self.context["run_id"], self.request["task_id"]):
            raise FatalError(f"a task can change only its own XComs, and not those of {'/'.join(instance_key)}")

    def list_runs(self, dag_id: str | None = None, **query: Any) -> list[Record]:
        """Returns the runs that match the fields of action.RunQuery, latest first."""
        runs = self.call("list_runs", DagID=self.resolve_dag_id(dag_id), **query) or []
        return [self.convert_interval(run) for run in runs]

    def convert_interval(self, run: Record) -> Record:
        """Returns run with Airflow's data interval. That of dagc's trigger timetable starts at the previous tick."""
        is_converted = self.has_empty_intervals and run["DagID"] == self.context["dag_id"]
        if is_converted and parse_time(run["DataIntervalEnd"]) == parse_time(run["LogicalDate"]):
            return {**run, "DataIntervalStart": run["DataIntervalEnd"]}
        return run

    def get_previous_run(self, state: str | None, dag_id: str | None = None, before: Any = None) -> Record | None:
        """Returns the latest run before a logical date, which defaults to this run's."""
        before = before or self.context["logical_date"]
        runs = self.list_runs(dag_id, Before=before, States=[state] if state else None, Limit=1)
        return runs[0] if runs else None

    def list_instances(self, dag_id: str | None, runs: Record, task_ids: Any = None, **query: Any) -> list[Record]:
        """Returns the instances that match the fields of action.InstanceQuery."""
        airflow_ids = {self.resolve_task_id(task_id, dag_id): task_id for task_id in task_ids or ()}
        runs = {"DagID": self.resolve_dag_id(dag_id), **runs}
        instances = self.call("list_instances", Runs=runs, TaskIDs=list(airflow_ids), **query) or []
        return [{**each, "TaskID": airflow_ids.get(each["TaskID"], each["TaskID"])} for each in instances]

    def count_instances(self, task_id: str) -> int:
        """Returns the number of instances of a mapped task in this run."""
        instances = self.list_instances(None, {"RunIDs": [self.context["run_id"]]}, [task_id])
        return sum(instance["MapIndex"] >= 0 for instance in instances)

    def trigger_run(self, dag_id: str, run_id: str | None, logical_date: Any, conf: Any, reset: bool) -> str | None:
        """Starts a run and returns its id, or None if something else has already created it."""
        query = {"DagID": self.resolve_dag_id(dag_id), "RunID": run_id, "LogicalDate": logical_date}
        created_id: str | None = self.call("trigger_run", Params=conf or {}, **query)
        if created_id is None and reset:
            raise FatalError(f"the run `{run_id}` of `{dag_id}` exists, and dagc does not support reset_dag_run")
        return created_id
