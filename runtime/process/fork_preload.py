"""Imports the modules of a fork server, and reports what they depend on and whether forking is safe."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import importlib.util
import os
import random
import stat
import sys
from collections.abc import Iterator
from typing import Any

STDLIB_DIRECTORY = os.path.dirname(os.__file__)
# jemalloc, which pyarrow contains, handles a fork while its background thread runs.
FORK_SAFE_THREADS = {"jemalloc_bg_thd"}


class UnsafeForkError(Exception):
    """The reason why tries must have a cold start."""


class Preloader:
    """Imports modules, and records their use of the environment and of random number generators."""

    def __init__(self) -> None:
        self.accessed_variables: set[str] = set()
        self.iterates_environment = False
        # The generators that were last seeded from the operating system, by their ids.
        self.random_generators: dict[int, random.Random] = {}
        self.bit_generators: list[Any] = []

    def load_modules(self, setup: str, module_names: list[str]) -> None:
        """Runs setup and imports module_names. Raises UnsafeForkError if the result must not be forked."""
        inherited_fds = set(list_open_fds())
        with self.track_environment(), self.track_seeds():
            with explain_failure("the set-up code"):
                exec(compile(setup, "<dagc>", "exec", dont_inherit=True), {"__name__": "dagc_setup"})  # noqa: S102
            self.iterates_environment = False  # Preload.EnvPrefixes covers the set-up code.
            for name in module_names:
                with explain_failure(f"importing {name}"):
                    import_installed_module(name)
        for name, path in list_module_files().items():
            require_installed(name, path)
        check_open_files(set(list_open_fds()) - inherited_fds)
        check_threads()
        self.bit_generators = list_unseeded_bit_generators()

    @contextlib.contextmanager
    def track_environment(self) -> Iterator[None]:
        """Records the accesses to os.environ and os.environb."""
        preloader = self
        original_class: Any = type(os.environ)

        class TrackedEnvironment(original_class):
            def __getitem__(self, name: Any) -> Any:
                preloader.accessed_variables.add(os.fsdecode(name))
                return super().__getitem__(name)

            def __setitem__(self, name: Any, value: Any) -> None:
                preloader.accessed_variables.add(os.fsdecode(name))
                super().__setitem__(name, value)

            def __delitem__(self, name: Any) -> None:
                preloader.accessed_variables.add(os.fsdecode(name))
                super().__delitem__(name)

            def __iter__(self) -> Any:
                preloader.iterates_environment = True
                return super().__iter__()

        os.environ.__class__ = os.environb.__class__ = TrackedEnvironment
        try:
            yield
        finally:
            os.environ.__class__ = os.environb.__class__ = original_class

    @contextlib.contextmanager
    def track_seeds(self) -> Iterator[None]:
        """Records the instances of random.Random that have no explicit seed."""
        original_seed = random.Random.seed

        def record_seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            self.random_generators.pop(id(generator), None)
            if a is None:
                self.random_generators[id(generator)] = generator
            original_seed(generator, a, version)

        random.Random.seed = record_seed  # type: ignore[assignment,method-assign]
        try:
            yield
        finally:
            random.Random.seed = original_seed  # type: ignore[method-assign]

    def reseed_generators(self) -> None:
        """Gives a forked process its own random numbers. The random module reseeds its global generator itself."""
        for generator in self.random_generators.values():
            generator.seed()
        for bit_generator in self.bit_generators:
            bit_generator.state = type(bit_generator)().state
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()

    def build_report(self, problem: str) -> dict[str, object]:
        """Returns the JSON form of the Go type preloadReport."""
        return {
            "problem": problem,
            "accessed_variables": list(self.accessed_variables),
            "iterates_environment": self.iterates_environment,
            "top_level_modules": {name: True for name in list(sys.modules) if "." not in name and name != "__main__"},
            "module_files": [path for path in list_module_files().values() if is_installed(path)],
            "package_dirs": [path for path in sys.path if is_installed(path)],
            "import_dirs": [os.path.abspath(path) for path in sys.path if not is_installed(path)],
            "native_files": list_native_files(),
        }


@contextlib.contextmanager
def explain_failure(operation: str) -> Iterator[None]:
    """Converts an exception of operation to UnsafeForkError."""
    try:
        yield
    except UnsafeForkError:
        raise
    except BaseException as error:
        raise UnsafeForkError(f"{operation} raised {type(error).__name__}: {error}") from error


def import_installed_module(name: str) -> None:
    """Imports the module name, without running it if it is the user's own code."""
    package_name = name.partition(".")[0]
    spec = None if package_name in sys.modules else importlib.util.find_spec(package_name)
    if spec:
        for path in spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else []):
            require_installed(package_name, path)
    importlib.import_module(name)


def is_installed(path: str) -> bool:
    """Reports whether path is in the standard library or a directory of installed packages."""
    is_stdlib = (path + "/").startswith(STDLIB_DIRECTORY + "/")
    return is_stdlib or not {"site-packages", "dist-packages"}.isdisjoint(path.split("/"))


def require_installed(name: str, path: str) -> None:
    """Raises UnsafeForkError if the module name, at path, is the user's own code."""
    if not is_installed(path):
        raise UnsafeForkError(f"{name} ({path}) is not an installed package, and your own code is never preloaded")


def list_module_files() -> dict[str, str]:
    """Returns the path of each loaded module that has a file, without triggering a lazy module's import."""
    paths = {}
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(AttributeError):
            path = object.__getattribute__(module, "__file__")
            if isinstance(path, str) and os.path.isfile(path):
                paths[name] = path
    return paths


def list_native_files() -> list[str]:
    """Returns the paths of the executable and the shared libraries of this process."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        mappings = [line.rstrip("\n").split(maxsplit=5) for line in maps]
    return list({fields[5] for fields in mappings if "x" in fields[1] and fields[-1].startswith("/")})


def list_open_fds() -> list[int]:
    """Returns the open file descriptors, without the one that lists them."""
    return [int(name) for name in os.listdir("/proc/self/fd") if os.path.exists(f"/proc/self/fd/{name}")]


def check_open_files(fds: set[int]) -> None:
    """Raises UnsafeForkError if tries would share a connection, a file offset or a lock through one of fds."""
    for fd in fds:
        with open(f"/proc/self/fdinfo/{fd}") as fd_info:
            is_locked = "\nlock:" in fd_info.read()
        is_shareable = stat.S_ISCHR(os.fstat(fd).st_mode) or fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND
        if is_locked or not is_shareable:
            raise UnsafeForkError(f"a preloaded module keeps {os.readlink(f'/proc/self/fd/{fd}')} open")


def check_threads() -> None:
    """Raises UnsafeForkError if another thread runs, since a forked process would lack it."""
    # Libraries that support forking, such as OpenBLAS, stop their threads before the first fork.
    pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    for thread_id in os.listdir("/proc/self/task"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/self/task/{thread_id}/comm") as file:
            name = file.read().strip()
            if int(thread_id) != os.getpid() and name not in FORK_SAFE_THREADS:
                raise UnsafeForkError(f"a preloaded module starts a thread ({name})")


def list_unseeded_bit_generators() -> list[Any]:
    """Returns NumPy's generators that were seeded from the operating system, which supplies 128 bits."""
    if "numpy.random" not in sys.modules:
        return []
    base_class = sys.modules["numpy.random"].BitGenerator
    generators = []
    for candidate in gc.get_objects():
        if issubclass(type(candidate), base_class):
            entropy = getattr(getattr(candidate, "seed_seq", None), "entropy", None)
            if isinstance(entropy, int) and entropy.bit_length() > 64:
                generators.append(candidate)
    return generators
