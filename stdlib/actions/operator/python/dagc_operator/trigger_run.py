"""Builds one trigger, and runs it until it fires or is cancelled."""

from __future__ import annotations

import asyncio
import importlib
import inspect
import os
import sys
import traceback
import uuid
from types import SimpleNamespace
from typing import Any, Callable

from .client import Client, Record
from .errors import FatalError

# How long a trigger may continue after its first event. Airflow, too, lets it run until the event is processed.
FINAL_STEP_SECONDS = 1
INSTANCE_KEYS = ("dag_id", "run_id", "task_id", "map_index", "try_number")


class TriggerClient(Client):
    """A Client that reports its own task's state as the host knows it, which a timeout does not change in dagc."""

    own_state = "deferred"

    def list_instances(self, dag_id: str | None, runs: Record, task_ids: Any = None, **query: Any) -> list[Record]:
        """Is Client.list_instances. Many triggers cancel their external job if their task is no longer deferred."""
        instances = super().list_instances(dag_id, runs, task_ids, **query)
        own_key = (self.dag_id, self.context["run_id"], self.request["task_id"], self.context["map_index"])
        for instance in instances:
            if (dag_id or self.dag_id, instance["RunID"], instance["TaskID"], instance["MapIndex"]) == own_key:
                instance["State"] = self.own_state
        return instances


class TriggerLoader:
    """Imports trigger classes, and imports the user's modules again once one of their files has changed."""

    def __init__(self, source_roots: list[str]) -> None:
        self.prefixes = tuple(root + "/" for root in source_roots)
        # The path and modification time of each of the user's modules, by name.
        self.versions: dict[str, tuple[str, float | None]] = {}
        self.module_count = 0

    def load_class(self, class_path: str) -> Any:
        """Returns the class at a dotted path."""
        if any(get_modification_time(path) != time for path, time in self.versions.values()):
            for name in self.versions:
                sys.modules.pop(name, None)
            self.versions.clear()
            self.module_count = 0
        module_name, _, class_name = class_path.rpartition(".")
        if module_name.startswith("unusual_prefix_"):
            raise FatalError(f"the trigger {class_name} is defined in a dag file; move it to an importable module")
        if module_name not in sys.modules:
            importlib.invalidate_caches()
        try:
            return getattr(importlib.import_module(module_name), class_name)
        finally:
            self.record_versions()

    def record_versions(self) -> None:
        """Adds the user's modules that have been imported since the last call."""
        if len(sys.modules) == self.module_count:
            return
        self.module_count = len(sys.modules)
        for name, module in list(sys.modules.items()):
            path = inspect.getattr_static(module, "__file__", None)
            if isinstance(path, str) and path.startswith(self.prefixes) and "/site-packages/" not in path:
                self.versions.setdefault(name, (path, get_modification_time(path)))


def get_modification_time(path: str) -> float | None:
    """Returns None if path does not exist."""
    try:
        return os.path.getmtime(path)
    except OSError:
        return None


def build_trigger(trigger_class: Any, arguments: Record, client: TriggerClient) -> Any:
    """Instantiates the trigger, with the attributes that Airflow's triggerer sets."""
    # The client allows the connections that the attributes of task_instance.task name.
    client.task_instance = SimpleNamespace(task=SimpleNamespace(**arguments))
    trigger = trigger_class(**arguments)
    vars(client.task_instance.task).update(vars(trigger))
    identity = {key: client.context[key] for key in ("run_id", "map_index", "try_number")}
    identity.update(dag_id=client.dag_id, task_id=client.request["task_id"])
    instance_name = "/".join(str(client.context[key]) for key in INSTANCE_KEYS)
    trigger.task_instance = SimpleNamespace(id=uuid.uuid5(uuid.NAMESPACE_URL, instance_name), task=None, **identity)
    if hasattr(trigger, "get_task_instance"):  # Under Airflow 2, it reads the task's state from the database.
        trigger.get_task_instance = lambda *_, **__: SimpleNamespace(state=client.own_state, **identity)
    return trigger


async def get_first_event(trigger: Any) -> Any:
    """Returns the first event that trigger yields."""
    events = trigger.run()
    try:
        event = await events.__anext__()
    except StopAsyncIteration:
        raise FatalError(f"{type(trigger).__name__} ended without an event") from None
    await log_errors(lambda: asyncio.wait_for(events.__anext__(), FINAL_STEP_SECONDS))
    await log_errors(lambda: events.aclose())
    return event


async def log_errors(start_step: Callable[[], Any]) -> None:
    """Awaits a step whose failure does not change the trigger's result."""
    try:
        await start_step()
    except (StopAsyncIteration, asyncio.TimeoutError, asyncio.CancelledError):
        pass
    except BaseException:  # noqa: BLE001 - it must not end the other triggers.
        traceback.print_exc()


async def run_trigger(trigger: Any, client: TriggerClient, cancellation: asyncio.Future[bool]) -> Any:
    """Returns the trigger's event, or None once cancellation is set: to True if the try will not wait again."""

    async def capture_result() -> tuple[Any, BaseException | None]:
        try:
            return await get_first_event(trigger), None
        except BaseException as error:  # noqa: BLE001 - SystemExit would otherwise end the event loop.
            return None, error

    execution = asyncio.ensure_future(capture_result())
    try:
        await asyncio.wait([execution, cancellation], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        if execution.done():
            event, error = execution.result()
            if error:
                raise error
            return event
        is_final = cancellation.result()
        if is_final:
            client.own_state = "failed"
        execution.cancel()
        await execution
        if is_final and hasattr(trigger, "on_kill"):
            await log_errors(trigger.on_kill)
        return None
    finally:
        await log_errors(trigger.cleanup)


def encode_event(event: Any, serializer: Any) -> Record:
    """Returns the event as the resumed task decodes it."""
    state = getattr(event, "task_instance_state", None)
    if state is None:
        return {"payload": serializer.serialize(event.payload)}
    xcoms = {key: serializer.serialize(value) for key, value in (event.xcoms or {}).items()}
    return {"state": state.value, "xcoms": xcoms}
