"""Loads DAG files with the Airflow that is installed, and writes what they hold as JSON.

Each load happens in a forked child, so that a file which exits, crashes or hangs
harms no other. It runs on Python 3.8 and later, under Airflow 2 and 3.
"""
import contextlib
import functools
import importlib
import inspect
import json
import os
import pathlib
import re
import signal
import sys
import traceback

from . import dags, environment, references, sources, values

LOAD_SECONDS = 120
# Imported once, here, rather than by every child.
COMMON = (
    "airflow.models.variable", "airflow.models.connection",
    "airflow.models.dagbag", "airflow.dag_processing.dagbag", "airflow.sdk", "airflow.decorators", "airflow.providers.standard.decorators.python",
    "airflow.providers.standard.operators.bash", "airflow.providers.standard.operators.empty",
)


def main(path, options):
    """Writes to file descriptor 3 a line that describes the installation, then a line for each DAG file."""
    os.set_inheritable(3, False)
    # The default depth can cut off the frames of the DAG file.
    os.environ["AIRFLOW__CORE__DAGBAG_IMPORT_ERROR_TRACEBACK_DEPTH"] = "1000"
    import airflow
    from airflow import settings
    from airflow.providers_manager import ProvidersManager

    import_modules(COMMON)
    list(ProvidersManager().taskflow_decorators)
    dags.options.update(json.loads(options))
    root = path if os.path.isdir(path) else os.path.dirname(path)
    sources.ROOT = root
    dags_folder = settings.DAGS_FOLDER if path.startswith(settings.DAGS_FOLDER + os.sep) else root
    sys.path += [dags_folder, settings.PLUGINS_FOLDER]
    files = sorted(each for each in list_files(path, safe_mode=path == root) if each.startswith(path))
    with open(3, "w", encoding="utf-8") as out:
        print(json.dumps({
            "version": airflow.__version__, "root": root, "file_count": len(files), "dags_folder": dags_folder,
            "plugins_folder": settings.PLUGINS_FOLDER if os.path.isdir(settings.PLUGINS_FOLDER) else "",
            "python_path": [os.path.abspath(each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each],
        }), file=out, flush=True)
        for file in files:
            found = environment.describe_apart(functools.partial(load_in_child, file), dags.options["native_only"])
            print(json.dumps(dict(found, path=os.path.relpath(file, root))), file=out, flush=True)


def get_dag_bag_class():
    return (sys.modules.get("airflow.dag_processing.dagbag") or sys.modules["airflow.models.dagbag"]).DagBag


def list_files(path, safe_mode):
    from airflow.utils import file

    if hasattr(file, "list_py_file_paths"):
        return file.list_py_file_paths(path, safe_mode=safe_mode)
    # In Airflow 3.4 the importers find the definitions, and a zip file has one for each member.
    definitions = get_dag_bag_class()(path, collect_dags=False)._find_definitions(pathlib.Path(path), safe_mode=safe_mode)
    return {str(file.find_enclosing_file(pathlib.Path(repr(definition)))) for _, definition in definitions}


def import_modules(names):
    for name in names:
        # A module that fails here fails again, with a report, in each file that imports it.
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def load_in_child(file, marked, use_defaults=False):
    found = in_child(load, file, marked, use_defaults)
    # As in Airflow's DAG processor, later loads inherit the Airflow modules that this one imported.
    import_modules(found.pop("modules", ()))
    return found


def load(file, marked, use_defaults):
    dag_bag = get_dag_bag_class()
    inherited = set(sys.modules)
    reads = environment.Reads(marked, use_defaults)
    dags.watch()
    examples = {"include_examples": False} if "include_examples" in inspect.signature(dag_bag).parameters else {}
    bag = dag_bag(dag_folder=file, safe_mode=False, **examples)
    reads.stop()
    sources.DAG_FILE = file
    if bag.dags and file.endswith(".py") and sources.reads_clock(sources.parse(file)[1]):
        reads.outside.add("the clock")
        values.distrust_recent_dates()
    environment.is_dynamic = bool(reads.found or reads.outside)
    return {
        "dags": [dags.describe(dag) for _, dag in sorted(bag.dags.items())], "reads": reads.found, "outside": sorted(reads.outside),
        "error": "; ".join(summarize_error(str(error)) for error in bag.import_errors.values()),
        "modules": [name for name in sys.modules if name not in inherited and name.startswith("airflow.providers.")],
        **references.find_references(bag.dags.values()),
    }


def summarize_error(text):
    """Returns the last exception of a traceback on one line, after the innermost position in the user's files."""
    frames = list(re.finditer(r'^  File "(.*)", line (\d+).*\n(?:   .*\n|  \[Previous .*\n)*', text, re.M))
    message = " ".join(text[frames[-1].end() if frames else 0:].split())
    for frame in reversed(frames):
        if sources.is_users(frame[1]):
            return "%s:%s: %s" % (os.path.relpath(frame[1], sources.ROOT), frame[2], message)
    return message


def in_child(function, *args):
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(3)
            signal.alarm(LOAD_SECONDS)
            try:
                text = json.dumps(function(*args), allow_nan=False)
            except BaseException:
                text = json.dumps(environment.failure(summarize_error(traceback.format_exc())))
            with open(writer, "w", encoding="utf-8") as out:
                out.write(text + "\n")
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, encoding="utf-8") as pipe:
        text = pipe.readline()
    os.waitpid(pid, 0)
    return json.loads(text) if text else environment.failure("Python ended, or ran out of time, while it loaded the file")
