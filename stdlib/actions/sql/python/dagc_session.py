"""Serves one DB-API connection to dagc.

Requests and replies are lines of JSON on a socket. Every request ends with a reply that has "done" or "error". When the
socket closes, so does the connection, which rolls back an open transaction.
"""

from __future__ import annotations

import contextlib
import datetime
import decimal
import importlib
import json
import math
import signal
import socket
import sys
import tempfile
from typing import IO, Any

from dagc_drivers import DRIVERS, Driver

CHANNEL_FD = 4
BATCH_ROW_COUNT = 1000
INT64_LIMIT = 2**63
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


def encode_cell(cell: Any) -> Any:
    """Returns cell as a JSON scalar, or as a pair of a type tag and a value."""
    if cell is None or isinstance(cell, (str, bool)):
        return cell
    if isinstance(cell, int):
        return cell if -INT64_LIMIT <= cell < INT64_LIMIT else ["decimal", str(cell)]
    if isinstance(cell, float):
        return ["float", repr(cell)]
    if isinstance(cell, decimal.Decimal):
        return ["decimal", format(cell, "f")]
    if isinstance(cell, (bytes, bytearray, memoryview)):
        return ["bytes", bytes(cell).hex()]
    if isinstance(cell, datetime.timedelta):
        clock = EPOCH + (cell - datetime.timedelta(days=cell.days))
        return f"{cell.days} days {clock.time()}"
    if isinstance(cell, dict):
        return ["json", encode_json(cell)]
    if isinstance(cell, (list, tuple)):
        return ["list", [encode_cell(element) for element in cell]]
    if hasattr(cell, "tolist"):  # A NumPy array, as from Databricks.
        return encode_cell(cell.tolist())
    return str(cell)


def encode_json(value: Any) -> str:
    """Returns a struct or a map as JSON, in which a decimal is an exact number."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(str(key))}:{encode_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(encode_json, value)) + "]"
    if isinstance(value, (float, decimal.Decimal)):
        return str(value) if math.isfinite(value) else json.dumps(str(value))
    return json.dumps(value, default=str)


def decode_parameter(parameter: Any) -> Any:
    if not isinstance(parameter, list):
        return parameter
    tag, microseconds, offset_seconds = parameter
    elapsed = datetime.timedelta(microseconds=microseconds)
    if tag == "duration":
        return elapsed
    zone = datetime.timezone(datetime.timedelta(seconds=offset_seconds))
    return (EPOCH + elapsed).astimezone(zone)


class Session:
    """Handles the requests: each public method is named after one."""

    driver: Driver

    def __init__(self, channel: IO[bytes], resources: contextlib.ExitStack) -> None:
        self.channel = channel
        self.resources = resources
        self.connection: Any = None
        self.cursor: Any = None

    def connect(self, settings: dict[str, Any], timezone: str) -> Any:
        self.driver = DRIVERS[settings["conn_type"]](settings, timezone)
        try:
            module = importlib.import_module(self.driver.module_name)
        except ImportError as error:
            package = self.driver.package_name
            raise ImportError(f"{error} in {sys.executable}; install {package} there, or set `interpreter`") from error
        self.connection = self.resources.enter_context(contextlib.closing(self.driver.connect(module)))

    def execute(self, segments: list[str], parameters: list[Any], is_write: bool, returns_result: bool) -> Any:
        """Sends the columns and the rows of a query, or returns the row count of a write."""
        statement, bound = self.driver.bind_parameters(segments, [decode_parameter(item) for item in parameters])
        self.cursor = self.driver.open_cursor(self.connection)
        self.cursor.execute(*((statement, bound) if bound else (statement,)))
        description = self.cursor.description or []
        names = [column[0] for column in description]
        row_count = 0
        if not names:
            row_count = max(self.cursor.rowcount or 0, 0)
        elif is_write:
            prefix = self.driver.count_column_prefix
            indexes = [index for index, name in enumerate(names) if prefix and name.startswith(prefix)]
            row_count = sum(row[index] or 0 for row in self.cursor.fetchall() for index in indexes)
        else:
            self._send_rows(description, returns_result)
        if self.driver.module_name == "pymssql":
            # The error of a later statement in the batch is raised only when its result is reached.
            while self.cursor.nextset():
                if self.cursor.description and returns_result:
                    raise ValueError("the script returns several result sets; keep one query")
        return row_count

    def _send_rows(self, description: list[Any], returns_result: bool) -> None:
        if returns_result:
            send_reply(self.channel, columns=[self.driver.normalize_column_name(column[0]) for column in description])
        json_indexes = [index for index, column in enumerate(description) if str(column[1]) == "JSON"]
        # An unused result is fetched too, since some servers run a query only as far as it is read.
        while rows := self.cursor.fetchmany(BATCH_ROW_COUNT):
            if not returns_result:
                continue
            encoded_rows = [[encode_cell(cell) for cell in row] for row in rows]
            for index in json_indexes:
                for row, encoded_row in zip(rows, encoded_rows):
                    if isinstance(row[index], str) and self.driver.module_name == "duckdb":
                        encoded_row[index] = ["json", row[index]]
            send_reply(self.channel, rows=encoded_rows)

    def receive_file(self) -> Any:
        """Stores the lines that follow, up to an empty one, in an unnamed file. Returns a path that opens it."""
        file = self.resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - resources closes it.
        file.writelines(iter(self._read_data_line, b"\n"))
        file.flush()
        file.seek(0)
        return f"/dev/fd/{file.fileno()}"

    def _read_data_line(self) -> bytes:
        line = self.channel.readline()
        if not line:
            raise EOFError
        return line


def send_reply(channel: IO[bytes], **reply: Any) -> None:
    channel.write(json.dumps(reply, separators=(",", ":")).encode() + b"\n")
    channel.flush()


def serve_requests() -> None:
    # Drivers cancel their running statement on KeyboardInterrupt.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    channel: Any = socket.socket(fileno=CHANNEL_FD).makefile("rwb")
    with contextlib.suppress(ConnectionError, KeyboardInterrupt), channel, contextlib.ExitStack() as resources:
        session = Session(channel, resources)
        for line in channel:
            request = json.loads(line)
            try:
                result = getattr(session, request.pop("method"))(**request)
            except Exception as error:  # noqa: BLE001 - Each driver has its own exception classes.
                sql_state = str(getattr(error, "sqlstate", None) or "")
                send_reply(channel, error=str(error) or type(error).__name__, sql_state=sql_state)
            else:
                send_reply(channel, done=True, result=result)


if __name__ == "__main__":
    serve_requests()
