"""Describes a dag: its schedule, params, groups and tasks."""
import functools
import inspect
import sys

from . import constructors, environment, equivalence, functions, lengths, loops, partitions, retry_policies, sources, timetables, values

SETTINGS = (
    "retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay", "execution_timeout", "trigger_rule", "pool", "pool_slots",
    "priority_weight", "queue", "max_active_tis_per_dag", "max_active_tis_per_dagrun", "depends_on_past", "wait_for_downstream", "owner",
    "email", "email_on_failure", "email_on_retry", "run_as_user", "sla", "executor", "do_xcom_push", "multiple_outputs",
    "is_setup", "is_teardown", "on_failure_fail_dagrun", "outlets",
)
CALLBACKS = ("on_failure_callback", "on_success_callback", "on_retry_callback", "on_execute_callback", "on_skipped_callback", "sla_miss_callback")
RUN_METHODS = ("execute", "poke", "choose_branch", "pre_execute", "post_execute", "execute_callable", "get_db_hook", "render_template_fields")
made_at = {}
options = {"native_only": False, "mapped_classes": None}


def watch():
    """Notes the line that makes each task, and leaves template files unread."""
    from airflow.models.dag import DAG

    add_task = DAG.add_task

    def noting(dag, task):
        frame = sys._getframe(1)
        while frame and (frame.f_code.co_name == "__init__" or not sources.is_users(frame.f_code.co_filename)):
            frame = frame.f_back
        if frame:
            made_at.setdefault((dag.dag_id, task.task_id), (frame.f_code.co_filename, frame.f_lineno))
        return add_task(dag, task)

    DAG.add_task, DAG.resolve_template_files = noting, lambda dag: None
    constructors.record_calls()


def describe(dag):
    from airflow.configuration import conf
    import pendulum

    start = dag.start_date or min((task.start_date for task in dag.tasks if task.start_date), default=None)
    ends = [task.end_date for task in dag.tasks]
    settings = {name: getattr(dag, name, None) for name in ("catchup", "max_active_runs", "max_active_tasks", "dagrun_timeout", "render_template_as_native_obj")}
    settings.update(
        start_date=start, end_date=dag.end_date or (max(ends) if ends and all(ends) else None), tags=sorted(dag.tags or ()),
        fail_fast=getattr(dag, "fail_fast", None) or getattr(dag, "fail_stop", None), deadline=bool(getattr(dag, "deadline", None)),
        max_consecutive_failed_dag_runs=getattr(dag, "max_consecutive_failed_dag_runs", None), access_control=bool(dag.access_control),
    )
    described = schedule(dag.timetable, dag.timezone)
    if not described["custom"]:
        described.update(partitions.describe_timetable(dag.timetable, dag.tasks))
    fixed = described["custom"] and start and not options["native_only"] and timetables.find_fixed_interval(dag.timetable, start)
    if fixed:
        settings["start_date"] = fixed[0]
        described.update(custom=False, sampled=described["timetable"], timetable="DeltaDataIntervalTimetable", every=values.describe(fixed[1]))
    return {
        "id": dag.dag_id, "description": dag.description or "", "doc": inspect.cleandoc(dag.doc_md or ""),
        "schedule": described, "settings": values.fields(settings, values.describe),
        "params": [param(name, dag.params.get_param(name)) for name in dag.params],
        "macros": values.fields(dag.user_defined_macros or {}, values.describe), "filters": sorted(dag.user_defined_filters or ()),
        "callbacks": callbacks(dag, dag, options["native_only"]), "groups": list(groups(dag.task_group)), "tasks": [task(each) for each in dag.tasks],
        "default_queue": conf.get("operators", "default_queue"), "time_separator": str(pendulum.datetime(2000, 1, 1))[10],
    }


def schedule(timetable, zone):
    cls = type(timetable)
    zone = getattr(timetable, "_timezone", None) or getattr(timetable, "timezone", None) or zone
    found = {"timetable": cls.__name__, "custom": not cls.__module__.startswith(("airflow.timetables", "airflow.sdk.")), "timezone": getattr(zone, "name", str(zone))}
    if hasattr(timetable, "timetable"):
        found = schedule(timetable.timetable, zone)
    if cls.__name__ == "MultipleCronTriggerTimetable":
        # Its members differ only in their cron expressions.
        members = [schedule(member, zone) for member in getattr(timetable, "_timetables", None) or timetable.timetables]
        found = {**members[0], "timetable": cls.__name__, "every": {"kind": "list", "items": [member["every"] for member in members]}}
    for name, attribute in ("every", "_expression"), ("every", "_delta"), ("interval", "_interval"), ("assets", "asset_condition"), ("assets", "dataset_condition"):
        # The timetables of the Task SDK have the same attributes without the underscore.
        value = getattr(timetable, attribute, None) or getattr(timetable, attribute.lstrip("_"), None)
        if value:
            found[name] = values.describe(value)
    return found


def param(name, declared):
    is_computed = environment.is_dynamic and not equivalence.has_literal_default(name, declared.value)
    is_computed = (is_computed or constructors.contains_secret(name, declared.value)) and not options["native_only"]
    default = values.describe(declared.value)
    return {"name": name, "default": {"kind": "computed"} if is_computed and default["kind"] != "unset" else default, "doc": declared.description or "", "schema": values.fields(declared.schema, values.describe)}


def groups(parent):
    for child in parent.children.values():
        if "TaskGroup" in values.classes(child):
            found = {"id": child.group_id, "parent": parent.group_id or "", "doc": inspect.cleandoc(child.tooltip or "")}
            found["loop"] = loops.describe_loop(child)
            if "MappedTaskGroup" in values.classes(child):
                found["expand"] = expansion(child._expand_input.value, None, options["native_only"])
            yield found
            yield from groups(child)


def expansion(value, task, with_values):
    def describe_input(name, item):
        templated = task and (name in task.template_fields or hasattr(task, "op_kwargs_expand_input"))
        return values.describe(list(item.items()) if isinstance(item, dict) else item, task if templated else None)

    inputs = value if isinstance(value, dict) else {"": value}
    return {
        "args": [{"name": name, "value": describe_input(name or "op_kwargs", item) if with_values else None} for name, item in inputs.items()],
        "lengths": [lengths.describe_length(item) for item in inputs.values()],
    }


def callbacks(owner, dag, with_code):
    found = []
    for name in CALLBACKS:
        given = getattr(owner, name, None) or []
        items = [callback(item, dag) if with_code else values.opaque("a callback") for item in (given if isinstance(given, (list, tuple)) else [given])]
        if items:
            found.append({"name": name, "value": {"kind": "list", "items": items}})
    return found


def callback(item, dag):
    if "BaseNotifier" in values.classes(item) and type(item).__module__.startswith("airflow.providers"):
        item.dag = dag
        given = {name: value for name, value in vars(item).items() if name in parameters(type(item)) and differs(value, parameters(type(item))[name])}
        args = [{"name": name, "value": values.describe(value, item if name in item.template_fields else None)} for name, value in given.items()]
        return {"kind": "notifier", "text": type(item).__name__, "fields": args}
    return functions.describe(item, [functions.CONTEXT], {})


@functools.lru_cache(maxsize=None)
def parameters(cls):
    """Returns the defaults of what a class takes beyond what every operator does."""
    found = {}
    for base in reversed(cls.__mro__):
        if base.__name__ not in ("BaseOperator", "AbstractOperator", "LoggingMixin", "object") and "__init__" in vars(base):
            for name, each in inspect.signature(base.__init__).parameters.items():
                if name != "self" and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
                    found[name] = each.default
    return found


def differs(value, default):
    if value is default or value is None and default is inspect.Parameter.empty:
        return False
    if isinstance(value, (str, int, float, list, tuple, dict)):
        return not (type(value) is type(default) and value == default or default is None and not value and not isinstance(value, (int, float)))
    return True


def task(op):
    mapped = "MappedOperator" in values.classes(op)
    cls = op.operator_class if mapped else type(op)
    own = [base for base in cls.__mro__ if not base.__module__.startswith("airflow.") or sources.is_users_class(base)]
    known = next(base for base in cls.__mro__ if base not in own)
    given = dict(op.partial_kwargs if mapped else op._BaseOperator__init_kwargs)
    if not mapped:
        given.update({name: getattr(op, name) for name in op.template_fields if hasattr(op, name)})
    if hasattr(op, "op_kwargs_expand_input"):
        given["python_callable"] = op.python_callable
    if known.__name__.lstrip("_").startswith("Bash") and environment.is_environment(given.get("env")):
        given.update(env=environment.additions(given["env"]), append_env=True)
    defaults = parameters(cls)
    inputs = getattr(op, "op_kwargs_expand_input", op.expand_input).value if mapped else None
    cause = "" if options["native_only"] else equivalence.find_cause(op, cls, dict(given, inputs=inputs))
    args = {name: value for name, value in given.items() if not cause and name in parameters(known) and differs(value, defaults[name])}
    settings = {name: getattr(op, name, None) for name in SETTINGS}
    rule = getattr(op, "weight_rule", "downstream")
    settings.update(
        retry_policy=retry_policies.describe_policy(getattr(op, "retry_policy", None)),
        weight_rule=getattr(rule, "value", rule) if isinstance(rule, str) else type(rule).__name__, executor_config=bool(op.executor_config),
        own_dates=any(mine and theirs and mine != theirs for mine, theirs in ((op.start_date, op.dag.start_date), (op.end_date, op.dag.end_date))),
        queries_database=known.__name__ in equivalence.SERVICE_OPERATORS and any(getattr(op, name, None) is True for name in ("check_existence", "deferrable")),
        execute_hooks=any(getattr(op, name, None) or given.get(name[1:-5]) for name in ("_pre_execute_hook", "_post_execute_hook")),
    )
    found = {
        "id": op.task_id, "group": op.task_group.group_id or "", "upstream": sorted(op.upstream_task_ids), "class": cls.__name__,
        "operator": known.__name__, "bases": [base.__name__ for base in known.__mro__],
        "doc": inspect.cleandoc(str(op.doc_md or op.doc or op.doc_rst or "")), "original": sources.statement_at(*made_at.get((op.dag_id, op.task_id), ("", 0))),
        "settings": values.fields(settings, values.describe), "callbacks": callbacks(op, op.dag, options["native_only"] or cls.__name__ in equivalence.APPROVAL_OPERATORS),
        "own_params": values.fields(own_params(op), values.describe), "cause": cause, "class_path": cls.__module__ + "." + cls.__name__,
        "is_users_class": sources.is_users_class(cls), "secret_args": [name for name, value in args.items() if constructors.contains_secret(name, value)],
        "args": [{"name": name, "value": argument(op, name, value, given)} for name, value in args.items()],
    }
    found["loop_problem"] = loops.find_loop_problem(op)
    if getattr(op, "map_index_template", None):
        found["label"] = values.describe(op.map_index_template, op)
    found.update(constructor(op, found["class_path"]))
    if not cause and not options["native_only"] and cls.__name__ in equivalence.PYTHON_OPERATORS:
        kwargs, args = given.get("op_kwargs") or {}, given.get("op_args") or ()
        groups = [kwargs.values() if isinstance(kwargs, dict) else [kwargs], args if isinstance(args, (list, tuple)) else [args], inputs.values() if isinstance(inputs, dict) else [inputs]]
        found["returns_json"] = equivalence.returns_json(given["python_callable"], [item for group in groups for item in group])
    if mapped:
        found["expand"] = expansion(inputs, op, not cause)
    if not cause and (any(name in vars(base) for base in own for name in RUN_METHODS) or mapped and any("__init__" in vars(base) for base in own[:-1])):
        state = {name: value for name, value in given.items() if name in defaults and name not in parameters(known)} if mapped else own_state(op, known)
        found["args"] += [{"name": name, "value": argument(op, name, value, given)} for name, value in state.items()]
        found["custom"] = functions.describe_operator(cls, state)
    return found


def constructor(op, class_path):
    """Describes the call that made an operator, if `operator` or a template of --map can repeat it."""
    is_requested = class_path in (options["mapped_classes"] or ())
    is_applicable = is_requested if options["native_only"] else not environment.is_dynamic
    if not is_applicable:
        return {}
    arguments = constructors.get_arguments(op, parameters(type(op)))
    if arguments is None or constructors.contains_secret("", arguments):
        return {}
    is_plain = not environment.is_dynamic and not equivalence.list_callbacks(op, type(op)) and constructors.is_reproducible(op, arguments)
    return {"is_plain": is_plain, "constructor": constructors.describe_arguments(op, arguments)} if is_plain or is_requested else {}


def own_params(op):
    mine, theirs = op.params.dump() if hasattr(op.params, "dump") else op.params, op.dag.params.dump()
    return {name: value for name, value in mine.items() if name not in theirs or theirs[name] != value}


def own_state(op, known):
    """Returns the attributes that the user's classes add to an operator."""
    names = set(op.template_fields)
    for cls in type(op).__mro__[: type(op).__mro__.index(known)]:
        for method in vars(cls).values():
            names.update(getattr(getattr(inspect.unwrap(method), "__code__", None), "co_names", ()) if inspect.isfunction(method) else ())
    inherited = set(inspect.signature(next(base for base in known.__mro__ if base.__name__ == "BaseOperator").__init__).parameters) | set(parameters(known))
    return {name: value for name, value in vars(op).items() if name in names - inherited}


def argument(op, name, value, given):
    if name == "python_callable":
        mapped = getattr(getattr(op, "op_kwargs_expand_input", None), "value", None)
        kwargs = given.get("op_kwargs") if isinstance(given.get("op_kwargs"), dict) else {}
        args = given.get("op_args") if isinstance(given.get("op_args"), (list, tuple)) else []
        return functions.describe(value, args, dict(kwargs, **{key: functions.UNKNOWN for key in (mapped if isinstance(mapped, dict) else ())}), op)
    if name in ("response_check", "response_filter"):
        return functions.describe(value, [functions.UNKNOWN], {}, op)
    if name in ("op_kwargs", "op_args") and isinstance(value, (dict, list, tuple)):
        return dict(values.describe(value, op), python="")
    return values.describe(value, op if {name, "_" + name} & set(op.template_fields) else None)
