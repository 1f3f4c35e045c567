"""Attributes the requests, output and secrets in the trigger host to the task whose trigger is executing."""

from __future__ import annotations

import contextvars
import io
import json
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import IO, Any, Callable

from .errors import FatalError


class Connection:
    """The channel to dagc, which all triggers share. triggerhost/host.go documents its messages."""

    def __init__(self, output: IO[bytes]) -> None:
        self.output = output
        self.lock = threading.RLock()

    def send(self, message_type: str, **fields: Any) -> None:
        """Writes one message."""
        line = json.dumps({"type": message_type, **fields}, allow_nan=False).encode() + b"\n"
        with self.lock:
            self.output.write(line)
            self.output.flush()


class Scope:
    """The state that belongs to one trigger. It is also the stream of that trigger's client.Channel."""

    def __init__(self, connection: Connection, trigger_id: int) -> None:
        self.connection = connection
        self.trigger_id = trigger_id
        self.responses: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.masker_state = SimpleNamespace(patterns=set(), replacer=None)
        self.client: Any = None
        self.supervisor: Any = None
        self.has_ended = False

    def write(self, line: bytes) -> None:
        """Sends a request."""
        if self.has_ended:
            raise FatalError("the trigger has ended")
        self.connection.send("request", id=self.trigger_id, body=json.loads(line))

    def flush(self) -> None:
        """Does nothing, since write does not buffer."""

    def readline(self) -> bytes:
        """Waits for the response to the last request."""
        return self.responses.get()

    def close(self) -> None:
        """Fails the pending request of a thread that outlives the trigger, and any later one."""
        self.has_ended = True
        self.responses.put(b'{"error": "the trigger has ended"}')


current_scope: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("current_scope", default=None)


class ScopedProxy:
    """Forwards attribute reads to an attribute of the current Scope."""

    def __init__(self, attribute_name: str) -> None:
        self.attribute_name = attribute_name

    def __getattr__(self, name: str) -> Any:
        scope = current_scope.get()
        if scope is None:
            raise FatalError("a thread that belongs to no trigger made a request; start it with asyncio.to_thread")
        return getattr(getattr(scope, self.attribute_name), name)


class ScopedOutput(io.RawIOBase):
    """Writes to the log of the current trigger's try, or else to the process's stderr."""

    def __init__(self, fallback: IO[bytes]) -> None:
        self.fallback = fallback

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.fallback.fileno()

    def write(self, data: Any) -> int:
        scope = current_scope.get()
        if scope is None:
            self.fallback.write(data)
            self.fallback.flush()
        elif data:
            scope.connection.send("log", id=scope.trigger_id, text=bytes(data).decode(errors="replace"))
        return len(data)


def redirect_output() -> None:
    """Replaces sys.stdout and sys.stderr. It must precede the import of Airflow, whose loggers keep them."""
    output: Any = ScopedOutput(sys.stderr.buffer)
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)


def propagate_scope_to_threads() -> None:
    """Makes the functions that are submitted to a thread pool run in the submitter's scope."""
    submit: Any = ThreadPoolExecutor.submit

    def submit_in_scope(pool: Any, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        context = contextvars.copy_context()
        # A thread that submit starts may inherit the context, and later serves other triggers.
        return contextvars.Context().run(submit, pool, context.run, function, *arguments, **keywords)

    ThreadPoolExecutor.submit = submit_in_scope  # type: ignore[method-assign]


def isolate_masker(masker_class: Any) -> None:
    """Gives each trigger its own secrets in Airflow's masker, so that none is sent to another task or retained."""
    unscoped_state = SimpleNamespace(patterns=set(), replacer=None)

    def get_state() -> SimpleNamespace:
        scope = current_scope.get()
        return scope.masker_state if scope else unscoped_state

    def build_property(name: str) -> property:
        return property(lambda _: getattr(get_state(), name), lambda _, value: setattr(get_state(), name, value))

    for name in vars(unscoped_state):
        setattr(masker_class, name, build_property(name))
