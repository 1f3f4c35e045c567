"""Python as Airflow users write it. Each task asserts what it is given."""
import functools
import logging
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.models import Variable

from common import money
from common.airflow_names import *
from common.money import cents

log = logging.getLogger(__name__)
HERE = Path(__file__).parent
LIMITS = {"low": 1}
LIMITS["high"] = 9
TAX = int(Variable.get("tax", default_var="20"))


def with_tax(amount):
    return amount * (100 + TAX) // 100


def twice(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


def extract(day, pair, by_id, **context):
    assert (day, pair, by_id) == ("2026-03-04", (1, 2), {7: date(2026, 1, 1)})
    assert context["data_interval_start"] == context["logical_date"] and context["params"]["colour"] == "red"
    context["ti"].xcom_push(key="rows", value=[1, 2, 3])
    context["ti"].xcom_push("row count", 3)
    return "done"


def pulled(context, source, key):
    return context["task_instance"].xcom_pull(task_ids=source, key=key)


def transform(source, **kwargs):
    log.info("transforming for %s", kwargs["ds"])
    assert pulled(kwargs, source, "row count") == 3 and kwargs["ti"].xcom_pull(task_ids=f"{source}") == "done"
    assert (kwargs["dag_run"].conf.get("note") or "none") == "none"
    return with_tax(cents(sum(pulled(kwargs, source, "rows")), "USD")) + LIMITS["high"]


def make_check(expected):
    def describe(value):
        return f"{value} is not {expected}"

    def check(ti, source="transform"):
        assert ti.xcom_pull(task_ids=source) == expected, describe(ti.xcom_pull(task_ids=source))

    return check


@dataclass
class Table:
    name: str
    keys: list


def make_loader(table):
    def load(others):
        assert (table.keys, others[0].name) == (["id"], "b")

    return load


def skip():
    raise AirflowSkipException("nothing to do")


def give_up():
    raise AirflowFailException("no use trying again")


def record_failure(context):
    with open("failures.txt", "a") as file:
        file.write(f"{context['task_instance'].task_id} {context['ds']} {context.get('exception')}\n")


def record_success(context):
    with open("successes.txt", "a") as file:
        file.write(f"{context['ti'].task_id} {context['ti'].xcom_pull(task_ids='transform')}\n")


class GreetOperator(BaseOperator):
    template_fields = ("day",)

    def __init__(self, name, day="{{ ds }}", **kwargs):
        super().__init__(**kwargs)
        self.greeting, self.day = "hello " + name, day

    def execute(self, context):
        self.log.info(self.task_id)
        assert (self.greeting, self.day) == ("hello you", context["ds"])


with DAG("functions", schedule=None, params={"colour": "red"}, default_args={"on_failure_callback": record_failure}):
    first = PythonOperator(task_id="extract", python_callable=extract, op_args=["{{ ds }}"], op_kwargs={"pair": (1, 2), "by_id": {7: date(2026, 1, 1)}})
    second = PythonOperator(task_id="transform", python_callable=transform, op_kwargs={"source": "extract"}, on_success_callback=record_success)
    first >> second >> PythonOperator(task_id="check", python_callable=make_check(369))
    choose = BranchPythonOperator(task_id="choose", python_callable=lambda params: f"{params['colour']}-way")
    choose >> [EmptyOperator(task_id=f"{colour}-way") for colour in ("red", "blue")] >> EmptyOperator(task_id="join", trigger_rule="none_failed")
    ShortCircuitOperator(task_id="gate", python_callable=lambda: []) >> EmptyOperator(task_id="behind_gate")
    PythonOperator(task_id="skip", python_callable=skip)
    PythonOperator(task_id="give_up", python_callable=give_up, retries=3) >> EmptyOperator(task_id="tidy", trigger_rule="all_done")
    PythonSensor(task_id="ready", python_callable=lambda: 1)
    PythonOperator(task_id="beside", python_callable=lambda: (HERE / "common").stat().st_size)
    PythonOperator(task_id="tables", python_callable=make_loader(Table("a", ["id"])), op_kwargs={"others": [Table("b", [])]})
    GreetOperator(task_id="greet", name="you")
    scaled = PythonOperator(task_id="scaled", python_callable=functools.partial(money.scaled, factor=5), op_kwargs={"amount": 2})

    PythonOperator(task_id="preset", python_callable=functools.partial(lambda a, b, c: 1 / ((a, b, c) == (1, 2, 3)), 1, 2), op_kwargs={"c": 3})

    for size in (1, 2):

        @task(task_id=f"late_{size}")
        def late(own=size):
            assert (own, size) in ((1, 2), (2, 2))

        late()

    @task
    @twice
    def doubled(n: int) -> int:
        return n

    @task(multiple_outputs=True)
    def parts():
        text = """a
    b
c"""
        return {"text": text, "where": money.region(), "year": datetime(2026, 1, 1).year}

    @task
    def verify(n, text, where):
        assert (n, text, where) == (20, "a\n    b\nc", "eu")

    found = parts()
    verify(doubled(scaled.output), found["text"], where=found["where"])
