"""Implements ctx.state. Each change is one line of JSON on the channel, which dagc answers with one line."""

from __future__ import annotations

import json
import os
import socket
import threading
from collections.abc import Iterator, MutableMapping
from typing import TYPE_CHECKING, Any

CHANNEL_FD = 4

if TYPE_CHECKING:
    StateMapping = MutableMapping[str, Any]
else:
    StateMapping = MutableMapping  # Python 3.8 cannot subscript it.


class State(StateMapping):
    """A dict of JSON values whose changes are committed before they return. A read returns a copy."""

    def __init__(self, saved_json: str, process_id: int) -> None:
        self._saved_json = saved_json or "{}"
        self._process_id = process_id
        self._lock = threading.RLock()
        self._channel = socket.socket(fileno=os.dup(CHANNEL_FD)).makefile("rwb")

    def _decode_entries(self) -> dict[str, Any]:
        entries: dict[str, Any] = json.loads(self._saved_json)
        return entries

    def replace(self, entries: dict[str, Any]) -> None:
        """Commits entries as the whole state."""
        if os.getpid() != self._process_id:
            raise RuntimeError("ctx.state cannot be changed in a forked process")
        if not isinstance(entries, dict) or not all(isinstance(key, str) for key in entries):
            raise TypeError("ctx.state must be a dict whose keys are strings")
        try:
            text = json.dumps(entries, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError) as error:
            raise TypeError(f"ctx.state stores only JSON values: {error}") from None
        with self._lock:
            self._channel.write(text.encode() + b"\n")
            self._channel.flush()
            error_message = json.loads(self._channel.readline() or b'"cannot save `ctx.state`: dagc has exited"')
            if error_message:
                raise RuntimeError(error_message)
            self._saved_json = text

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Commits all the entries atomically."""
        with self._lock:
            self.replace({**self._decode_entries(), **dict(*args, **kwargs)})

    def clear(self) -> None:
        self.replace({})

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def __delitem__(self, key: str) -> None:
        with self._lock:
            entries = self._decode_entries()
            del entries[key]
            self.replace(entries)

    def __getitem__(self, key: str) -> Any:
        return self._decode_entries()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._decode_entries())

    def __len__(self) -> int:
        return len(self._decode_entries())

    def __repr__(self) -> str:
        return repr(self._decode_entries())
