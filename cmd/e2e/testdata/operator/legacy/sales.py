from datetime import datetime, timezone

from airflow import DAG
from airflow.decorators import task, task_group
from common.events import record_event
from custom import Echo, Raise

with DAG(
    "sales",
    schedule=None,
    params={"region": "us"},
    user_defined_macros={"shout": str.upper},
    on_success_callback=record_event("dag_success"),
):
    Echo(task_id="render", text="{{ shout(params.region) }} {{ macros.currency.format_euros(2) }} {{ var.value.sales_region }}")
    Echo(task_id="template_file", text="query.sql")
    Raise(
        task_id="flaky",
        kind="error",
        on_retry_callback=record_event("retry"),
        on_success_callback=record_event("success"),
        on_failure_callback=record_event("failure"),
    )

    @task(multiple_outputs=True)
    def extract():
        return {"at": datetime(2026, 1, 2, tzinfo=timezone.utc), "text": "{{ 6 * 7 }}"}

    @task
    def load(at, text):
        return f"{at.year} {text}"

    extracted = extract()
    load(extracted["at"], extracted["text"])

    @task
    def list_numbers():
        return [1, 2]

    @task
    def add(x, y):
        return x + y

    @task
    def total(values):
        return sum(values)

    numbers = list_numbers()
    total(add.expand(x=numbers.map(lambda x: x * 100), y=[10, 20]))

    @task
    def double(x):
        return 2 * x

    @task.short_circuit
    def is_large(x):
        return x > 2

    @task_group
    def each_number(x):
        doubled = double(x)
        incremented = add(doubled, 1)
        is_large(doubled) >> incremented

    each_number.expand(x=numbers)

    @task.branch
    def choose():
        return "left"

    choose() >> [Echo(task_id="left", text="left"), Echo(task_id="right", text="right")]

with DAG("changed", schedule=None):
    Echo(task_id="first", text="") >> Echo(task_id="second", text="")
    Echo.partial(task_id="mapped").expand(text=["a", "b"])
