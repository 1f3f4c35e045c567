"""Answers the messages that Airflow 3's Task SDK sends to its supervisor."""

from __future__ import annotations

import re
from typing import Any

from airflow.sdk._shared.secrets_masker import _secrets_masker
from airflow.sdk.api.datamodels import _generated as models
from airflow.sdk.exceptions import ErrorType
from airflow.sdk.execution_time import comms

from .approval import encode_question
from .client import Client, Record, parse_time
from .errors import FatalError
from .execution import get_event_extra

# The messages that need no response: the adapter reads the final state from the runner's result.
NOTIFICATIONS = {
    "AwaitInputTask",
    "DeferTask",
    "RescheduleTask",
    "RetryTask",
    "SetExecutionTimeout",
    "SetRenderedFields",
    "SetRenderedMapIndex",
    "SucceedTask",
    "TaskState",
}


def build_model(model: Any, **fields: Any) -> Any:
    """Builds a pydantic model from those of fields that this release has. Other required fields are None."""
    known_fields = {}
    for name, definition in model.model_fields.items():
        key = definition.alias or name
        if key in fields or definition.is_required():
            known_fields[key] = fields.get(key)
    return model(**known_fields)


def build_dag_run(client: Client, run: Record, conf: Any = None, events: Any = (), model: Any = models.DagRun) -> Any:
    """Converts an action.RunInfo."""
    is_current_run = (run["DagID"], run["RunID"]) == (client.context["dag_id"], client.context["run_id"])
    partition = client.context.get("partition") if is_current_run else None
    has_period = partition not in (None, "all", client.context.get("partition_key"))
    return build_model(
        model,
        dag_id=client.dag_id if run["DagID"] == client.context["dag_id"] else run["DagID"],
        run_id=run["RunID"],
        logical_date=parse_time(run["LogicalDate"]),
        data_interval_start=parse_time(run["DataIntervalStart"]),
        data_interval_end=parse_time(run["DataIntervalEnd"]),
        run_after=parse_time(run["RunAfter"]) or parse_time(run["LogicalDate"]),
        start_date=parse_time(run["Started"]) or parse_time(run["LogicalDate"]),
        end_date=parse_time(run["Ended"]),
        run_type=run["Type"],
        state=run["State"],
        conf=conf,
        consumed_asset_events=list(events),
        partition_key=partition or None,
        partition_date=parse_time(run["LogicalDate"]) if partition and has_period else None,
    )


def build_run_query(message: Any) -> Record:
    """Returns the fields of action.RunQuery that a message filters by."""
    return {"RunIDs": message.run_ids, "LogicalDates": message.logical_dates}


def build_event_fields(event: Record) -> Record:
    """Returns the fields that Airflow's two models of an asset event share."""
    return {
        "timestamp": parse_time(event["time"]),
        "extra": get_event_extra(event),
        "source_dag_id": event.get("dag_id"),
        "source_run_id": event.get("run_id"),
        "source_task_id": event.get("task_id"),
        "source_map_index": -1,
        "partition_key": event.get("partition"),
    }


class Supervisor:
    """Replaces SUPERVISOR_COMMS. The message GetXCom is handled by the method handle_get_xcom, and so on."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.skipped_task_ids: list[str] = []
        self.question: Record | None = None
        self.xcom_sequences: dict[tuple[str, ...], list[Any]] = {}
        # dagc identifies an asset by its URI alone, so the names come from the file.
        self.asset_names: dict[str, str] = {}

    def send(self, msg: Any) -> Any:
        """Returns the response to msg."""
        message_name = type(msg).__name__
        if message_name in NOTIFICATIONS:
            return None
        handler = getattr(self, "handle" + re.sub("XCom|HITL|TI|DR|[A-Z]", r"_\g<0>", message_name).lower(), None)
        if handler is None:
            raise FatalError(f"the task needs Airflow's {message_name} request, which dagc does not support")
        return handler(msg)

    async def asend(self, msg: Any) -> Any:
        """Is send, for coroutines."""
        return self.send(msg)

    def index_assets(self, task: Any) -> None:
        """Records the names of the assets that task and its dag's schedule declare."""
        pending = [getattr(task.dag.timetable, "asset_condition", None), *task.inlets, *task.outlets]
        while pending:
            asset = pending.pop()
            pending += getattr(asset, "objects", ())
            if hasattr(asset, "uri") and hasattr(asset, "name"):
                self.asset_names[asset.uri] = asset.name

    def build_asset(self, model: Any, uri: str) -> Any:
        """Builds one of Airflow's models of an asset."""
        return build_model(model, name=self.asset_names.get(uri, uri), uri=uri, group="asset", extra={})

    def find_asset_uri(self, name: str) -> str:
        """Returns the URI of the asset called name, which defaults to the name."""
        return next((uri for uri, asset_name in self.asset_names.items() if asset_name == name), name)

    def build_consumed_events(self) -> list[Any]:
        """Returns the asset events that started the run."""
        return [
            build_model(
                models.AssetEventDagRunReference,
                asset=self.build_asset(models.AssetReferenceAssetEventDagRun, event["asset"]),
                source_aliases=[],
                **build_event_fields(event),
            )
            for event in self.client.context["events"] or ()
        ]

    def handle_get_connection(self, message: Any) -> Any:
        fields = self.client.get_connection(message.conn_id)
        if fields is None:
            return comms.ErrorResponse(error=ErrorType.CONNECTION_NOT_FOUND)
        return build_model(comms.ConnectionResult, **fields)

    def handle_get_variable(self, message: Any) -> Any:
        text = self.client.call("get_variable", Name=message.key)
        if text is None:
            return comms.ErrorResponse(error=ErrorType.VARIABLE_NOT_FOUND)
        return comms.VariableResult(key=message.key, value=text)

    def handle_get_variable_keys(self, message: Any) -> Any:
        names = self.client.call("list_variables", Name=message.prefix) or []
        return comms.VariableKeysResult(keys=names[message.offset :][: message.limit], total_entries=len(names))

    def handle_put_variable(self, message: Any) -> None:
        self.client.call("set_variable", Name=message.key, Text=message.value, Description=message.description)

    def handle_delete_variable(self, message: Any) -> Any:
        self.client.call("delete_variable", Name=message.key)
        return comms.OKResponse(ok=True)

    def handle_mask_secret(self, _message: Any) -> None:
        self.client.sync_secrets(_secrets_masker())

    def list_xcom_values(self, message: Any, map_index: int | None = None) -> list[Any]:
        """Returns the serialized values that message selects."""
        include_prior_runs = getattr(message, "include_prior_dates", False)
        xcoms = self.client.list_xcoms(
            message.key, message.task_id, message.dag_id, message.run_id, map_index, include_prior_runs
        )
        return [xcom["Value"] for xcom in xcoms]

    def handle_get_xcom(self, message: Any) -> Any:
        values = self.list_xcom_values(message, -1 if message.map_index is None else message.map_index)
        return comms.XComResult(key=message.key, value=values[0] if values else None)

    def handle_get_xcom_count(self, message: Any) -> Any:
        return comms.XComCountResponse(len=len(self.list_xcom_sequence(message)))

    def handle_get_xcom_sequence_item(self, message: Any) -> Any:
        try:
            return comms.XComSequenceIndexResult(root=self.list_xcom_sequence(message)[message.offset])
        except IndexError:
            return comms.ErrorResponse(error=ErrorType.XCOM_NOT_FOUND)

    def handle_get_xcom_sequence_slice(self, message: Any) -> Any:
        values = self.list_xcom_values(message)
        return comms.XComSequenceSliceResult(root=values[message.start : message.stop : message.step])

    def list_xcom_sequence(self, message: Any) -> list[Any]:
        """Is list_xcom_values with a cache, since iterating over a mapped task's results requests each by index."""
        cache_key = (message.dag_id, message.run_id, message.task_id, message.key)
        if cache_key not in self.xcom_sequences:
            self.xcom_sequences[cache_key] = self.list_xcom_values(message)
        return self.xcom_sequences[cache_key]

    def handle_set_xcom(self, message: Any) -> None:
        self.client.set_xcom(message.key, message.value, (message.dag_id, message.run_id, message.task_id))

    def handle_delete_xcom(self, message: Any) -> None:
        self.client.delete_xcom(message.key, (message.dag_id, message.run_id, message.task_id))

    def handle_skip_downstream_tasks(self, message: Any) -> None:
        self.skipped_task_ids += [task if isinstance(task, str) else task[0] for task in message.tasks]

    def handle_get_task_reschedule_start_date(self, _message: Any) -> Any:
        return comms.TaskRescheduleStartDate(start_date=parse_time(self.client.request["start_time"]))

    def handle_trigger_dag_run(self, message: Any) -> Any:
        arguments = (message.dag_id, message.run_id, message.logical_date, message.conf, message.reset_dag_run)
        if self.client.trigger_run(*arguments) is None:
            return comms.ErrorResponse(error=ErrorType.DAGRUN_ALREADY_EXISTS)
        return comms.OKResponse(ok=True)

    def get_run(self, message: Any) -> Record:
        """Returns the run that message identifies."""
        for run in self.client.list_runs(message.dag_id, RunIDs=[message.run_id]):
            return run
        raise LookupError(f"the dag `{message.dag_id}` has no run `{message.run_id}`")

    def handle_get_dag_run(self, message: Any) -> Any:
        return build_dag_run(self.client, self.get_run(message), model=comms.DagRunResult)

    def handle_get_dag_run_state(self, message: Any) -> Any:
        return comms.DagRunStateResult(state=self.get_run(message)["State"])

    def handle_get_dr_count(self, message: Any) -> Any:
        runs = self.client.list_runs(message.dag_id, States=message.states, **build_run_query(message))
        return comms.DRCount(count=len(runs))

    def handle_get_previous_dag_run(self, message: Any) -> Any:
        run = self.client.get_previous_run(message.state, message.dag_id, message.logical_date)
        return comms.PreviousDagRunResult(dag_run=run and build_dag_run(self.client, run))

    def handle_get_prev_successful_dag_run(self, _message: Any) -> Any:
        run = self.client.get_previous_run("success")
        fields = dict(build_dag_run(self.client, run)) if run else {}
        return build_model(comms.PrevSuccessfulDagRunResult, **fields)

    def list_instances(self, message: Any) -> list[Record]:
        """Returns the instances that a GetTICount or a GetTaskStates selects."""
        return self.client.list_instances(
            message.dag_id,
            build_run_query(message),
            message.task_ids,
            GroupID=message.task_group_id,
            MapIndex=message.map_index,
            States=getattr(message, "states", None),
        )

    def handle_get_ti_count(self, message: Any) -> Any:
        return comms.TICount(count=len(self.list_instances(message)))

    def handle_get_task_states(self, message: Any) -> Any:
        states: dict[str, Record] = {}
        for instance in self.list_instances(message):
            suffix = f"_{instance['MapIndex']}" if instance["MapIndex"] >= 0 else ""
            states.setdefault(instance["RunID"], {})[instance["TaskID"] + suffix] = instance["State"]
        return comms.TaskStatesResult(task_states=states)

    def handle_get_previous_ti(self, message: Any) -> Any:
        runs = {"Before": message.logical_date or self.client.context["logical_date"]}
        states = [message.state] if message.state else None
        query = {"MapIndex": message.map_index, "States": states}
        for instance in self.client.list_instances(message.dag_id, runs, [message.task_id], **query):
            previous = build_model(
                models.PreviousTIResponse,
                dag_id=message.dag_id,
                task_id=message.task_id,
                run_id=instance["RunID"],
                logical_date=parse_time(instance["LogicalDate"]),
                start_date=parse_time(instance["Started"]),
                end_date=parse_time(instance["Ended"]),
                state=instance["State"],
                try_number=instance["Try"],
                map_index=instance["MapIndex"],
            )
            return comms.PreviousTIResult(task_instance=previous)
        return comms.PreviousTIResult()

    def handle_validate_inlets_and_outlets(self, _message: Any) -> Any:
        return comms.InactiveAssetsResult(inactive_assets=[])

    def handle_get_asset_by_name(self, message: Any) -> Any:
        return self.build_asset(comms.AssetResult, self.find_asset_uri(message.name))

    def handle_get_asset_by_uri(self, message: Any) -> Any:
        return self.build_asset(comms.AssetResult, message.uri)

    def handle_get_asset_event_by_asset(self, message: Any) -> Any:
        query = message.model_dump()
        for name in ("partition_key", "partition_key_regexp_pattern", "extra"):
            if query.get(name):
                raise FatalError(f"dagc cannot filter asset events by `{name}`")
        uri = message.uri or self.find_asset_uri(message.name)
        events = self.client.call(
            "list_asset_events",
            URI=uri,
            After=query.get("after"),
            Before=query.get("before"),
            Limit=query.get("limit"),
            IsDescending=not query.get("ascending", True),
        )
        asset = self.build_asset(models.AssetResponse, uri)
        responses = [
            build_model(models.AssetEventResponse, id=i, asset=asset, created_dagruns=[], **build_event_fields(event))
            for i, event in enumerate(events or ())
        ]
        return comms.AssetEventsResult(asset_events=responses)

    def handle_create_hitl_detail_payload(self, message: Any) -> None:
        self.question = encode_question(message)

    def handle_get_task_state_store(self, message: Any) -> Any:
        value = self.client.call("get_state", Name=message.key)
        if value is None:
            return comms.ErrorResponse(error=ErrorType.TASK_STORE_NOT_FOUND)
        return comms.TaskStateStoreResult(value=value)

    def handle_set_task_state_store(self, message: Any) -> None:
        self.client.call("change_state", Key=message.key, Value=message.value)

    def handle_delete_task_state_store(self, message: Any) -> None:
        self.client.call("change_state", Key=message.key)

    def handle_clear_task_state_store(self, _message: Any) -> None:
        self.client.call("change_state", IsClear=True)
