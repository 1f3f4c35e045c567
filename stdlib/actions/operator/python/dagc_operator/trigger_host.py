"""The process that runs the triggers of many tries on one event loop."""

from __future__ import annotations

import asyncio
import importlib
import json
import os
import socket
import threading
import traceback
from typing import IO, Any

from . import environment
from .client import Channel, Record
from .errors import AdapterError, FatalError, summarize_error
from .trigger_context import (
    Connection,
    Scope,
    ScopedProxy,
    current_scope,
    isolate_masker,
    propagate_scope_to_threads,
    redirect_output,
)
from .trigger_run import TriggerClient, TriggerLoader, build_trigger, encode_event, run_trigger


class AsyncSupervisor(ScopedProxy):
    """Replaces SUPERVISOR_COMMS of Airflow 3 with the current trigger's Supervisor."""

    async def asend(self, msg: Any) -> Any:
        """Is send, without blocking the other triggers."""
        return await asyncio.to_thread(self.send, msg)


class Host:
    """Starts and cancels triggers as dagc requests."""

    def __init__(self, connection: Connection, settings: Record) -> None:
        self.connection = connection
        self.source_roots: list[str] = settings["source_roots"]
        self.loader = TriggerLoader(self.source_roots)
        self.loop = asyncio.new_event_loop()
        self.scopes: dict[int, Scope] = {}
        self.cancellations: dict[int, asyncio.Future[bool]] = {}
        # The event loop keeps only weak references to its tasks.
        self.tasks: dict[int, asyncio.Task[None]] = {}

        self.adapter = environment.load_adapter()
        environment.apply_settings(environment.NULL_DIRECTORY)
        environment.add_source_roots(self.source_roots)
        environment.set_directories(settings["dags_directory"], settings["plugins_directory"])
        self.is_airflow_3 = hasattr(self.adapter, "Supervisor")
        if self.is_airflow_3:
            self.serializer = self.adapter.get_serializer()
            self.adapter.task_runner.SUPERVISOR_COMMS = AsyncSupervisor("supervisor")
            masker_module = "airflow.sdk._shared.secrets_masker"
        else:
            self.serializer = self.adapter.BaseSerialization
            self.adapter.connect(ScopedProxy("client"))
            masker_module = "airflow.utils.log.secrets_masker"
        isolate_masker(importlib.import_module(masker_module).SecretsMasker)

    def read_messages(self, stream: IO[bytes]) -> None:
        """Dispatches dagc's messages, and ends the process when the channel closes, even if a trigger blocks."""
        try:
            for line in stream:
                message = json.loads(line)
                if message["type"] != "response":
                    self.loop.call_soon_threadsafe(self.handle_message, message)
                elif scope := self.scopes.get(message["id"]):
                    scope.responses.put(json.dumps(message["body"]).encode())
        finally:
            os._exit(0)

    def handle_message(self, message: Record) -> None:
        """Starts or cancels a trigger."""
        trigger_id = message["id"]
        if message["type"] == "start":
            self.scopes[trigger_id] = Scope(self.connection, trigger_id)
            self.cancellations[trigger_id] = self.loop.create_future()
            self.tasks[trigger_id] = self.loop.create_task(self.serve_trigger(trigger_id, message["body"]))
        elif trigger_id in self.cancellations:
            self.cancellations[trigger_id].set_result(message.get("is_final", False))

    async def serve_trigger(self, trigger_id: int, spec: Record) -> None:
        """Runs a trigger in its own scope, and reports how it ended."""
        scope = self.scopes[trigger_id]
        current_scope.set(scope)
        try:
            self.connection.send("end", id=trigger_id, body=await self.execute_trigger(scope, spec))
        except BaseException as error:  # noqa: BLE001 - it is the result of this trigger.
            if not isinstance(error, AdapterError):
                traceback.print_exc()
            self.connection.send("end", id=trigger_id, error=summarize_error(error, self.source_roots) or "unknown")
        finally:
            scope.close()
            del self.scopes[trigger_id], self.cancellations[trigger_id], self.tasks[trigger_id]

    async def execute_trigger(self, scope: Scope, spec: Record) -> Record | None:
        """Returns the encoded event, or None if the trigger was cancelled."""
        channel = Channel(scope)  # type: ignore[arg-type]
        scope.client = TriggerClient(channel, channel.call("get_request"))
        if self.is_airflow_3:
            scope.supervisor = self.adapter.Supervisor(scope.client)
        trigger_class = self.loader.load_class(spec["classpath"])
        trigger = build_trigger(trigger_class, self.serializer.deserialize(spec["kwargs"]), scope.client)
        trigger.trigger_id = scope.trigger_id
        event = await run_trigger(trigger, scope.client, self.cancellations[scope.trigger_id])
        return None if event is None else encode_event(event, self.serializer)


def run_host(channel_fd: int) -> None:
    """Serves dagc on the socket channel_fd until it closes."""
    os.set_inheritable(channel_fd, False)
    channel = socket.socket(fileno=channel_fd)
    stream = channel.makefile("rb")
    connection = Connection(channel.makefile("wb"))
    redirect_output()
    propagate_scope_to_threads()
    try:
        host = Host(connection, json.loads(stream.readline())["body"])
    except FatalError as error:
        raise SystemExit(str(error)) from None
    connection.send("ready")
    threading.Thread(target=host.read_messages, args=(stream,), daemon=True).start()
    asyncio.set_event_loop(host.loop)
    host.loop.run_forever()
