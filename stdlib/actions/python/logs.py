"""Sends INFO records to the task's log.

Importing logging takes longer than starting the interpreter, so it is configured when the task imports it.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def configure_logging(logging: ModuleType) -> None:
    """Lowers the default level to INFO. It adds no handler, so the task's own basicConfig call still takes effect."""
    handler = getattr(logging, "lastResort", None)
    if handler is not None:
        logging.getLogger().setLevel(logging.INFO)
        handler.setLevel(logging.NOTSET)
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))


class LoggingFinder:
    """A meta path finder that calls configure_logging after the logging module is executed."""

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name != "logging":
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        class LoggingLoader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                configure_logging(module)

        spec = PathFinder.find_spec(name)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = LoggingLoader(name, spec.loader.path)
        return spec


def enable_info_logging() -> None:
    """Configures logging now if a site hook has imported it, and otherwise on its first import."""
    if "logging" in sys.modules:
        configure_logging(sys.modules["logging"])
    else:
        sys.meta_path.insert(0, LoggingFinder())
