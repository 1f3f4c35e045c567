"""Airflow's context, made from dagc's."""
import datetime
import inspect
import subprocess
import sys
from types import SimpleNamespace

from . import base

Context = dict


def get_current_context():
    return base.current.context


def ds_add(ds, days):
    return (datetime.date.fromisoformat(str(ds)) + datetime.timedelta(days)).isoformat()


def ds_format(ds, input_format, output_format):
    return datetime.datetime.strptime(str(ds), input_format).strftime(output_format)


class Moment(datetime.datetime):
    """A time that has pendulum's methods too, if pendulum is installed."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        import pendulum

        return getattr(pendulum.datetime(*self.timetuple()[:6], self.microsecond, tz=self.tzinfo), name)


def in_utc(time):
    time = time.astimezone(datetime.timezone.utc)
    return Moment.combine(time.date(), time.timetz())


class Task:
    def __init__(self, ctx, xcoms=None, variables=None, connections=None, params=None, templates=None, intervals=False, event=None, airflow=3):
        base.current = self
        self.ctx, self.xcoms, self.variables, self.connections, self.airflow = ctx, xcoms or {}, variables or {}, connections or {}, airflow
        self.pushed = {}
        failure = ctx.failure if event else None
        task_id = failure["task_id"] if failure else ctx.task_id
        state = {"failure": "failed", "retry": "up_for_retry", "success": "success"}.get(event, "running")
        at = in_utc(ctx.logical_date)
        start, end = (in_utc(ctx.data_interval_start), in_utc(ctx.data_interval_end)) if intervals else (at, at)
        conf = {name: value for name, value in ctx.params.items() if value is not None}
        params = dict(ctx.params, **(params or {}))
        run = dict(dag_id=ctx.dag_id, run_id=ctx.run_id, logical_date=at, execution_date=at, state=state)
        task = base.BaseOperator()
        ti = SimpleNamespace(
            task_id=task_id, try_number=ctx.try_number, map_index=ctx.map_index, task=task, xcom_pull=self.xcom_pull, xcom_push=self.xcom_push,
            log_url="dagc tasks logs %s %s %s" % (ctx.dag_id, ctx.run_id, task_id), log=base.logging.getLogger("task"), **run,
        )
        self.context = dict(
            logical_date=at, execution_date=at, data_interval_start=start, data_interval_end=end, next_execution_date=end,
            ts=at.isoformat(), ts_nodash=at.strftime("%Y%m%dT%H%M%S"), ts_nodash_with_tz=at.strftime("%Y%m%dT%H%M%S%z"),
            run_id=ctx.run_id, params=params, templates_dict=templates, test_mode=False, ti=ti, task_instance=ti, task=task,
            task_instance_key_str="%s__%s__%s" % (ctx.dag_id, task_id, at.strftime("%Y%m%d")), dag=SimpleNamespace(dag_id=ctx.dag_id, params=ctx.params),
            dag_run=SimpleNamespace(conf=conf, run_type=ctx.run_type, data_interval_start=start, data_interval_end=end, **run),
            macros=SimpleNamespace(ds_add=ds_add, ds_format=ds_format, datetime=datetime.datetime, timedelta=datetime.timedelta),
        )
        for prefix, day in ("", at), ("next_", end), ("yesterday_", at - datetime.timedelta(1)), ("tomorrow_", at + datetime.timedelta(1)):
            self.context.update({prefix + "ds": day.strftime("%Y-%m-%d"), prefix + "ds_nodash": day.strftime("%Y%m%d")})
        if event:
            self.context.update(reason="task_failure" if failure else "success", exception=failure and base.AirflowException(failure["error"]))

    def xcom_push(self, key, value):
        self.pushed[key] = value

    def xcom_pull(self, task_ids=None, dag_id=None, key="return_value", default=None, map_indexes=None):
        own = self.context["ti"].task_id

        def pull(task_id):
            found = {**self.xcoms.get(task_id, {}), **(self.pushed if task_id == own else {})}
            value = found[key] if key in found else (found.get("*") or {}).get(key)
            return value[map_indexes] if isinstance(map_indexes, int) and map_indexes >= 0 and isinstance(value, list) else value

        if task_ids is None or isinstance(task_ids, str):
            sources = [task_ids] if task_ids else [own] + list(self.xcoms if self.airflow == 2 else ())
            return next((value for value in map(pull, sources) if value is not None), default)
        return [value for value in map(pull, task_ids) if value is not None or self.airflow != 2]

    def call(self, function, /, *args, **kwargs):
        """Calls a task's function, and fills its other parameters from the context."""
        parameters = list(inspect.signature(function).parameters.values())
        taken = {each.name for each in parameters[: len(args)] if each.kind != each.KEYWORD_ONLY}
        offered = {name: value for name, value in {**self.context, **kwargs}.items() if name not in taken}
        if not any(each.kind == each.VAR_KEYWORD for each in parameters):
            offered = {each.name: offered[each.name] for each in parameters if each.name in offered}
        return self.notify(function, *args, **offered)

    def notify(self, function, /, *args, **kwargs):
        """Calls a function as it is, and turns Airflow's exceptions into dagc's outcomes."""
        try:
            result = function(*args, **kwargs)
            return __import__("asyncio").run(result) if inspect.iscoroutine(result) else result
        except base.AirflowSkipException as skip:
            self.ctx.skip(str(skip) or "AirflowSkipException")
        except base.AirflowFailException as failure:
            self.ctx.fail(str(failure) or "AirflowFailException")

    def holds(self, function, /, *args, **kwargs):
        return bool(self.call(function, *args, **kwargs))

    def poke(self, function, /, *args, **kwargs):
        result = self.call(function, *args, **kwargs)
        return bool(result) and (getattr(result, "xcom_value", None) or True)

    def bash(self, function, /, *args, **kwargs):
        """Runs the command that a function returns, and gives its last line."""
        command, last = self.call(function, *args, **kwargs), ""
        with subprocess.Popen(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace") as process:
            for last in process.stdout:
                sys.stdout.write(last)
        if process.returncode == 99:
            self.ctx.skip("exit status 99")
        if process.returncode:
            raise base.AirflowException("the command ended with status %d" % process.returncode)
        return last.rstrip()

    def record(self, result, *keys):
        """Returns the task's output: a field for each XCom."""
        return {**dict.fromkeys(keys), "return_value": result, **self.pushed}
