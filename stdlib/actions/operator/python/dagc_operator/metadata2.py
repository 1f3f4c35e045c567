"""Answers the queries of Airflow 2's metadata database that tasks commonly make. Any other query fails."""

from __future__ import annotations

import json
from types import SimpleNamespace
from typing import Any

from airflow.api.common import trigger_dag
from airflow.exceptions import DagRunAlreadyExists
from airflow.models import Connection, DagRun, TaskInstance, Variable, taskinstance, xcom, xcom_arg
from airflow.models.dataset import DatasetEvent, DatasetModel
from airflow.models.skipmixin import SkipMixin
from airflow.secrets.metastore import MetastoreBackend
from airflow.sensors import base as base_sensor
from airflow.utils import sensor_helper
from airflow.utils.context import InletEventsAccessors
from airflow.utils.log.secrets_masker import SecretsMasker
from sqlalchemy.orm.attributes import set_committed_value

from .client import Client, Record, parse_time
from .errors import FatalError
from .execution import get_event_extra


def build_dataset_event(event: Record) -> Any:
    """Converts an eval.Event."""
    return DatasetEvent(
        dataset=DatasetModel(uri=event["asset"]),
        extra=get_event_extra(event),
        timestamp=parse_time(event["time"]),
        source_dag_id=event.get("dag_id"),
        source_run_id=event.get("run_id"),
        source_task_id=event.get("task_id"),
    )


def deserialize_xcom(stored_xcom: Record) -> Any:
    """Returns the Python value of an action.XCom."""
    return xcom.XCom.deserialize_value(SimpleNamespace(value=json.dumps(stored_xcom["Value"]).encode()))


def to_list(value: Any) -> list[Any] | None:
    """Converts a filter that is None, one value or a collection."""
    if value is None:
        return None
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


class Metadata:
    """The replacements of Airflow's query functions. Each has the parameters of the function that it replaces."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def install(self) -> None:
        """Replaces the functions."""
        client = self.client
        add_mask = SecretsMasker.add_mask

        def add_shared_mask(masker: Any, *arguments: Any, **keywords: Any) -> None:
            add_mask(masker, *arguments, **keywords)
            client.sync_secrets(masker)

        SecretsMasker.add_mask = add_shared_mask
        MetastoreBackend.get_connection = staticmethod(self.get_connection)
        MetastoreBackend.get_variable = staticmethod(lambda key: client.call("get_variable", Name=key))
        Variable.set = Variable.update = staticmethod(self.set_variable)
        Variable.delete = staticmethod(lambda key, session=None: client.call("delete_variable", Name=key))
        xcom.BaseXCom.set = staticmethod(self.set_xcom)
        xcom.BaseXCom.get_one = staticmethod(self.get_xcom)
        taskinstance._xcom_pull = self.pull_xcoms
        xcom_arg.PlainXComArg.get_task_map_length = lambda argument, *_, **__: self.get_map_length(argument)
        # dagc clears XComs and measures their lengths itself, and reads skips from the XCom that SkipMixin sets.
        TaskInstance.clear_xcom_data = lambda *_, **__: None
        taskinstance._record_task_map_for_downstreams = lambda **_: None
        SkipMixin._set_state_to_skipped = staticmethod(lambda *_, **__: None)
        base_sensor._orig_start_date = lambda **_: parse_time(client.request["start_time"])
        InletEventsAccessors.__getitem__ = lambda accessors, key: self.list_inlet_events(accessors, key)
        DagRun.find = staticmethod(self.find_runs)
        DagRun.get_previous_dagrun = staticmethod(self.get_previous_run)
        DagRun.get_previous_scheduled_dagrun = staticmethod(lambda *_, **__: self.get_previous_run(None))
        DagRun.fetch_task_instances = staticmethod(self.list_instances)
        DagRun.fetch_task_instance = staticmethod(self.get_instance)
        DagRun.refresh_from_db = lambda run, session=None: self.refresh_run(run)
        sensor_helper._get_count = self.count_external_states
        trigger_dag.trigger_dag = self.trigger_run

    def get_connection(self, conn_id: str) -> Any:
        fields = self.client.get_connection(conn_id)
        return fields and Connection(**fields)

    def set_variable(
        self, key: str, value: Any, description: Any = None, serialize_json: bool = False, session: Any = None
    ) -> None:
        text = json.dumps(value, indent=2) if serialize_json else str(value)
        self.client.call("set_variable", Name=key, Text=text, Description=description)

    def set_xcom(self, key: str, value: Any, task_id: str, dag_id: str, run_id: str, **keywords: Any) -> None:
        map_index = keywords.get("map_index", -1)
        identity = {"key": key, "task_id": task_id, "dag_id": dag_id, "run_id": run_id, "map_index": map_index}
        serialized_value = json.loads(xcom.XCom.serialize_value(value=value, **identity))
        self.client.set_xcom(key, serialized_value, (dag_id, run_id, task_id))

    def get_xcom(self, execution_date: Any = None, key: str = "return_value", **query: Any) -> Any:
        run_id = query.get("run_id")
        if execution_date is not None:
            runs = self.client.list_runs(query.get("dag_id"), LogicalDates=[execution_date])
            if not runs:
                return None
            run_id = runs[0]["RunID"]
        xcoms = self.client.list_xcoms(
            key,
            query["task_id"],
            query.get("dag_id"),
            run_id,
            query.get("map_index"),
            query.get("include_prior_dates", False),
        )
        return deserialize_xcom(xcoms[0]) if xcoms else None

    def pull_xcoms(self, ti: Any, task_ids: Any, dag_id: Any, key: Any, map_indexes: Any, **options: Any) -> Any:
        if key is None:
            raise FatalError("xcom_pull needs a `key` under dagc")
        selected_ids = to_list(task_ids)
        selected_indexes = to_list(map_indexes)
        xcoms = []
        for task_id in sorted(self.client.get_graph()) if selected_ids is None else selected_ids:
            map_index = map_indexes if isinstance(map_indexes, int) else None
            include_prior_runs = bool(options["include_prior_dates"])
            found = self.client.list_xcoms(key, task_id, dag_id, ti.run_id, map_index, include_prior_runs)
            if selected_indexes is not None:
                found_by_index = {each["MapIndex"]: each for each in found}
                found = [found_by_index[index] for index in selected_indexes if index in found_by_index]
            xcoms += found
        if isinstance(task_ids, (str, type(None))) and isinstance(map_indexes, (int, type(None))):
            if not xcoms:
                return options["default"]
            if map_indexes is not None or xcoms[0]["MapIndex"] < 0:
                return deserialize_xcom(xcoms[0])
        return [deserialize_xcom(each) for each in xcoms]

    def get_map_length(self, argument: Any) -> int:
        xcoms = self.client.list_xcoms(argument.key, argument.operator.task_id)
        return len(deserialize_xcom(xcoms[0])) if xcoms and xcoms[0]["MapIndex"] < 0 else len(xcoms)

    def list_inlet_events(self, accessors: Any, key: Any) -> list[Any]:
        inlet = accessors._inlets[key] if isinstance(key, int) else key
        uri = getattr(inlet, "uri", inlet)
        if not isinstance(uri, str):
            raise FatalError("dagc cannot list the events of a dataset alias")
        return [build_dataset_event(event) for event in self.client.call("list_asset_events", URI=uri) or ()]

    def build_dag_run(self, run: Record, conf: Record | None = None) -> Any:
        """Converts an action.RunInfo."""
        run_type = run["Type"].replace("asset_triggered", "dataset_triggered")
        dag_run = DagRun(
            dag_id=self.client.dag_id if run["DagID"] == self.client.context["dag_id"] else run["DagID"],
            execution_date=parse_time(run["LogicalDate"]),
            data_interval=(parse_time(run["DataIntervalStart"]), parse_time(run["DataIntervalEnd"])),
            external_trigger=run_type == "manual",
            run_type=run_type,
            state=run["State"],
            conf=conf,
        )
        set_committed_value(dag_run, "run_id", run["RunID"])  # An assignment would check Airflow's pattern for ids.
        dag_run.start_date = parse_time(run["Started"])
        dag_run.end_date = parse_time(run["Ended"])
        return dag_run

    def find_runs(self, dag_id: str, run_id: Any = None, execution_date: Any = None, **filters: Any) -> list[Any]:
        filters.pop("session", None)
        states = to_list(filters.pop("state", None))
        for name in filters:
            raise FatalError(f"dagc does not support the argument `{name}` of DagRun.find")
        query = {"RunIDs": to_list(run_id), "LogicalDates": to_list(execution_date), "States": states}
        return [self.build_dag_run(run) for run in reversed(self.client.list_runs(dag_id, **query))]

    def get_previous_run(self, dag_run: Any, state: str | None = None, session: Any = None) -> Any:
        run = self.client.get_previous_run(state, dag_run and dag_run.dag_id, dag_run and dag_run.execution_date)
        return run and self.build_dag_run(run)

    def refresh_run(self, dag_run: Any) -> None:
        dag_run.state = self.find_runs(dag_run.dag_id, dag_run.run_id)[0].state

    def list_instances(
        self, dag_id: str, run_id: str, task_ids: Any = None, state: Any = None, **keywords: Any
    ) -> list[Any]:
        query = {"States": to_list(state), "MapIndex": keywords.get("map_index")}
        task_instances = []
        for instance in self.client.list_instances(dag_id, {"RunIDs": [run_id]}, task_ids, **query):
            task_instance = TaskInstance.__mapper__.class_manager.new_instance()
            task_instance.dag_id = dag_id
            task_instance.run_id = run_id
            task_instance.task_id = instance["TaskID"]
            task_instance.map_index = instance["MapIndex"]
            task_instance.state = instance["State"]
            task_instance.try_number = instance["Try"]
            task_instance.start_date = parse_time(instance["Started"])
            task_instance.end_date = parse_time(instance["Ended"])
            task_instance.dag_run = DagRun(dag_id=dag_id, execution_date=parse_time(instance["LogicalDate"]))
            task_instances.append(task_instance)
        return task_instances

    def get_instance(self, dag_id: str, dag_run_id: str, task_id: str, map_index: int = -1, **_: Any) -> Any:
        return next(iter(self.list_instances(dag_id, dag_run_id, [task_id], map_index=map_index)), None)

    def count_external_states(
        self, dates: Any, task_ids: Any, group_id: Any, dag_id: str, states: Any, session: Any = None
    ) -> float:
        """Returns the number of dates at which the run, or all of the tasks, have one of states."""
        runs = {"LogicalDates": list(dates)}
        if not dates:
            return 0
        if not task_ids and not group_id:
            return len(self.client.list_runs(dag_id, States=list(states), **runs))
        instances = self.client.list_instances(dag_id, runs, task_ids, GroupID=group_id)
        task_count = len(task_ids or {(each["TaskID"], each["MapIndex"]) for each in instances})
        return sum(each["State"] in states for each in instances) / max(task_count, 1)

    def trigger_run(
        self, dag_id: str, run_id: Any = None, conf: Any = None, execution_date: Any = None, **_: Any
    ) -> Any:
        params = json.loads(conf) if isinstance(conf, str) else conf
        reset = getattr(self.client.task_instance.task, "reset_dag_run", False)
        created_id = self.client.trigger_run(dag_id, run_id, execution_date, params, reset)
        if created_id is None:
            raise DagRunAlreadyExists(DagRun(dag_id=dag_id), execution_date, run_id)
        return self.find_runs(dag_id, created_id)[0]
