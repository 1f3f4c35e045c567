"""The main program of a fork server. fork_server.go describes its protocol."""

from __future__ import annotations

import array
import atexit
import contextlib
import ctypes
import fcntl
import gc
import json
import os
import select
import signal
import socket
import sys
import weakref
from types import ModuleType
from typing import Any

CONTROL_FD = 3
# The descriptors that a try may inherit. The server keeps them open, so that no module's file gets their numbers.
RESERVED_FDS = range(3, 11)
MAX_FD_COUNT = 16


def load_modules(control: socket.socket) -> Any:
    """Imports the configured modules and sends the report. Returns the Preloader, or exits if forking is unsafe."""
    with control.makefile("rb") as reader:
        config = json.loads(reader.readline())
    namespace: dict[str, Any] = {"__name__": "dagc_preload"}
    exec(compile(config["preloader"], "<dagc>", "exec", dont_inherit=True), namespace)  # noqa: S102
    preloader = namespace["Preloader"]()

    # If dagc exits during an import, the socket closes and SIGIO terminates this process.
    flags = fcntl.fcntl(control, fcntl.F_GETFL)
    fcntl.fcntl(control, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(control, fcntl.F_SETFL, flags | os.O_ASYNC)
    problem = ""
    try:
        preloader.load_modules(config["setup"], config["modules"])
    except namespace["UnsafeForkError"] as error:
        problem = str(error)
    fcntl.fcntl(control, fcntl.F_SETFL, flags)

    with open(os.devnull, "wb") as null_file:
        os.dup2(null_file.fileno(), 1)
        os.dup2(null_file.fileno(), 2)
    control.sendall(json.dumps(preloader.build_report(problem)).encode())
    if problem:
        sys.exit(1)
    return preloader


def receive_fds(control: socket.socket) -> array.array[int]:
    """Returns the descriptors of the next request. Exits when dagc has closed the socket."""
    fds = array.array("i")
    data, messages, _, _ = control.recvmsg(1, socket.CMSG_SPACE(MAX_FD_COUNT * fds.itemsize))
    if not data:
        sys.exit(0)
    fds.frombytes(messages[0][2])
    return fds


def report_exits(try_sockets: dict[int, socket.socket]) -> None:
    """Reaps the tries that have exited, and sends their wait statuses."""
    for pid in list(try_sockets):
        exited_pid, status = os.waitpid(pid, os.WNOHANG)
        if exited_pid:
            with try_sockets.pop(pid) as try_socket, contextlib.suppress(OSError):  # dagc may have stopped the try.
                try_socket.send(b"exited %d\n" % status, socket.MSG_NOSIGNAL)


def serve_requests(control: socket.socket) -> array.array[int]:
    """Forks for each request. Returns only in a forked process, with the descriptors of its request."""
    try_sockets: dict[int, socket.socket] = {}
    wakeup_reader, wakeup_writer = os.pipe2(os.O_NONBLOCK)
    previous_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wakeup_writer)
    while True:
        readable_fds, _, _ = select.select([CONTROL_FD, wakeup_reader], [], [])
        if wakeup_reader in readable_fds:
            os.read(wakeup_reader, 4096)
            report_exits(try_sockets)
        if CONTROL_FD not in readable_fds:
            continue
        fds = receive_fds(control)
        pid = os.fork()
        if pid == 0:
            break
        try_sockets[pid] = socket.socket(fileno=fds[0])
        for fd in fds[1:]:
            os.close(fd)

    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, previous_handler or signal.SIG_DFL)
    os.close(wakeup_reader)
    os.close(wakeup_writer)
    for try_socket in try_sockets.values():
        try_socket.close()
    return fds


def enter_try(fds: array.array[int], token_address: int) -> bytes:
    """Gives this forked process the session, files and environment of its try, and returns the try's code."""
    os.setsid()
    with open(fds[0], "rb", closefd=False) as reader:
        code, directory, target_fds, *entries = reader.read().split(b"\0")
    os.closerange(RESERVED_FDS.start, RESERVED_FDS.stop)
    for fd, target_fd in zip(fds[1:], target_fds.split()):
        os.dup2(fd, int(target_fd))
        os.close(fd)
    os.chdir(directory)
    for entry in entries:
        name, _, value = entry.partition(b"=")
        os.environb[name] = value
    # Crash recovery reads /proc/PID/environ, which shows the initial environment and not later changes.
    token = os.environb[b"DAGC_TRY"]
    ctypes.memmove(token_address, token, len(token))
    os.write(fds[0], b"started %d\n" % os.getpid())
    os.close(fds[0])
    return code


def find_token_address() -> int:
    """Returns the address of the placeholder for a try's token in the initial environment."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    return int(getenv(b"DAGC_TRY"))


class TryFinalizer:
    """Ends a try without the interpreter's teardown of the preloaded modules, which takes longer than a short try."""

    def __init__(self) -> None:
        self.preloaded_names: set[str] = set()  # The server fills it, since each try would copy the names' pages.
        # The argument of sys.exit. Anything but an int leaves the exit to the interpreter.
        self.exit_code: object = None

    def run_code(self, code: bytes) -> None:
        """Runs code as `python -c` does, and records its exit code."""
        try:
            exec(compile(code, "<string>", "exec", dont_inherit=True), vars(sys.modules["__main__"]))  # noqa: S102
        except SystemExit as error:
            self.exit_code = 0 if error.code is None else error.code
            raise
        self.exit_code = 0

    def exit_process(self) -> None:
        """Finalizes the try's own objects, which flushes its files, and calls C's exit. It is the last atexit handler."""
        if not isinstance(self.exit_code, int):
            return
        names = [name for name in reversed(list(sys.modules)) if name not in self.preloaded_names]
        references = [weakref.ref(sys.modules[name]) for name in names if isinstance(sys.modules[name], ModuleType)]
        for name in names:
            del sys.modules[name]
        vars(sys.modules["__main__"]).clear()
        gc.collect()
        for reference in references:
            if (module := reference()) is not None:
                vars(module).clear()
        gc.collect()
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        ctypes.PyDLL(None).exit(self.exit_code)


def run_server() -> None:
    """Serves requests, and in each forked process runs the try's code as `python -c` does."""
    for fd in RESERVED_FDS[1:]:
        os.dup2(0, fd, inheritable=False)
    control = socket.socket(fileno=CONTROL_FD)
    control.set_inheritable(False)
    token_address = find_token_address()
    finalizer = TryFinalizer()
    atexit.register(finalizer.exit_process)  # The first handler runs last.

    gc.disable()  # As the documentation of gc.freeze recommends before a fork.
    preloader = load_modules(control)
    for path, finder in list(sys.path_importer_cache.items()):
        if finder is None:  # The directory may exist when a try starts.
            del sys.path_importer_cache[path]
    finalizer.preloaded_names = set(sys.modules)
    gc.freeze()
    gc.enable()

    fds = serve_requests(control)
    control.detach()
    try:
        preloader.reseed_generators()
        code = enter_try(fds, token_address)
    except Exception:  # noqa: BLE001
        os._exit(1)  # dagc falls back to a cold start, which reports the cause.
    finalizer.run_code(code)


run_server()
