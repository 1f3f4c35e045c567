"""Imports Airflow as a library, with no database, configuration file, log files or telemetry."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.metadata
import logging
import os
import sys
import tempfile
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from .errors import FatalError, describe_missing_module, summarize_error

# The adapter of each tested minor release. They use interfaces that Airflow changes between minor releases.
ADAPTERS = {
    "2.10": "airflow2",
    "2.11": "airflow2",
    "3.1": "airflow3",
    "3.2": "airflow3",
    "3.3": "airflow3",
    "3.4": "airflow3",
}

# Nothing can be read or created under this path.
NULL_DIRECTORY = os.devnull + "/airflow"
DATABASE_PATH = NULL_DIRECTORY + "/airflow.db"

FORCED_SETTINGS = {
    "AIRFLOW_CONFIG": os.devnull,
    "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "sqlite:///" + DATABASE_PATH,
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
    "AIRFLOW__LOGGING__LOGGING_CONFIG_CLASS": "",
    "AIRFLOW__LOGGING__REMOTE_LOGGING": "False",
    "AIRFLOW__METRICS__OTEL_ON": "False",
    "AIRFLOW__METRICS__STATSD_DATADOG_ENABLED": "False",
    "AIRFLOW__METRICS__STATSD_ON": "False",
    "AIRFLOW__METRICS__TIMER_UNIT_CONSISTENCY": "True",
    "AIRFLOW__OPENLINEAGE__DISABLED": "True",
    "AIRFLOW__SECRETS__USE_CACHE": "False",
    "AIRFLOW__SENTRY__SENTRY_ON": "False",
    "AIRFLOW__TRACES__OTEL_ON": "False",
    "_AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK": "1",
}
DEFAULT_SETTINGS = {
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
    "AIRFLOW__LOGGING__LOG_FORMAT": "%(levelname)s - %(message)s",
}
LOG_DIRECTORY_SETTINGS = (
    "AIRFLOW__LOGGING__BASE_LOG_FOLDER",
    "AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY",
    "AIRFLOW__SCHEDULER__CHILD_PROCESS_LOG_DIRECTORY",
)


def apply_settings(log_directory: str) -> None:
    """Sets the environment variables that configure Airflow, in this process and its subprocesses."""
    os.environ.update(FORCED_SETTINGS)
    os.environ.update(dict.fromkeys(LOG_DIRECTORY_SETTINGS, log_directory))
    for name, text in DEFAULT_SETTINGS.items():
        os.environ.setdefault(name, text)


def select_adapter() -> str:
    """Returns the name of the adapter module for the installed Airflow."""
    try:
        version = importlib.metadata.version("apache-airflow")
    except importlib.metadata.PackageNotFoundError:
        raise FatalError(describe_missing_module("airflow")) from None
    adapter_name = ADAPTERS.get(".".join(version.split(".")[:2]))
    if adapter_name is None:
        raise FatalError(f"{sys.executable} has Airflow {version}, but dagc supports only {', '.join(ADAPTERS)}")
    return adapter_name


@functools.lru_cache(maxsize=None)
def load_adapter() -> ModuleType:
    """Imports Airflow and its adapter. It runs no user code, so a fork server may call it."""
    adapter_name = select_adapter()
    original_environment = dict(os.environ)
    logging.disable(logging.INFO)
    try:
        with tempfile.TemporaryDirectory() as log_directory:
            apply_settings(log_directory)
            os.environ["AIRFLOW_HOME"] = NULL_DIRECTORY
            os.environ["AIRFLOW__CORE__PLUGINS_FOLDER"] = NULL_DIRECTORY
            adapter = importlib.import_module("." + adapter_name, __package__)
            adapter.initialize()
            discover_providers()
    except ImportError as error:
        raise FatalError(f"cannot import Airflow: {summarize_error(error, [])}") from None
    finally:
        logging.disable(logging.NOTSET)
        os.environ.clear()
        os.environ.update(original_environment)
    block_database()
    return adapter


def discover_providers() -> None:
    """Fills the caches that every try would otherwise fill by scanning the installed packages."""
    from airflow.providers_manager import ProvidersManager

    # A broken provider affects only the tasks that need the list of providers.
    with contextlib.suppress(Exception):
        ProvidersManager().initialize_providers_list()


def block_database() -> None:
    """Makes a query of Airflow's metadata database raise an error that explains its absence."""
    from sqlalchemy import event
    from sqlalchemy.engine import Engine

    def reject_connection(_dialect: object, _record: object, arguments: list[Any], _keywords: object) -> None:
        if DATABASE_PATH in arguments:
            raise RuntimeError("the task queries Airflow's metadata database, which does not exist under dagc")

    event.listen(Engine, "do_connect", reject_connection)


def add_source_roots(source_roots: list[str]) -> None:
    """Makes the user's modules importable. Their bytecode is not cached, since they may be in AIRFLOW_HOME."""
    sys.path.extend(source_roots)
    prefixes = tuple(root + "/" for root in [*source_roots, os.environ.get("AIRFLOW_HOME", NULL_DIRECTORY)])
    write_bytecode = SourceFileLoader.set_data

    def write_library_bytecode(loader: SourceFileLoader, path: str, data: Any, **keywords: Any) -> None:
        if not path.startswith(prefixes) or "/site-packages/" in path:
            write_bytecode(loader, path, data, **keywords)

    SourceFileLoader.set_data = write_library_bytecode  # type: ignore[method-assign, assignment]


def set_directories(dags_directory: str, plugins_directory: str) -> None:
    """Sets Airflow's dags_folder and plugins_folder, which it has already read when it was imported."""
    from airflow import settings

    plugins_directory = plugins_directory or NULL_DIRECTORY
    settings.DAGS_FOLDER = os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = dags_directory
    settings.PLUGINS_FOLDER = os.environ["AIRFLOW__CORE__PLUGINS_FOLDER"] = plugins_directory
