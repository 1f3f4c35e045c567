from datetime import datetime, timedelta, timezone

from acme.operators import DeferredOperator, RaiseOperator, ScaleOperator, SecondPokeSensor, record_event
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Variable, task, task_group


def create_callbacks(*names):
    def create_callback(name):
        return lambda context: record_event(f"{name} {context['ti'].task_id} {context['ds']}")

    return {f"on_{name}_callback": create_callback(name) for name in names}


with DAG(
    "differential",
    start_date=datetime(2026, 1, 1, tzinfo=timezone.utc),
    params={"region": "eu"},
    user_defined_macros={"format_table": lambda name, ds: f"{name}${ds.replace('-', '')}"},
    user_defined_filters={"reverse_text": lambda text: text[::-1]},
    default_args={"retry_delay": timedelta(seconds=0)},
):
    plain = ScaleOperator(task_id="plain", number=4, title="day {{ ds }}")
    native = BashOperator(task_id="native", bash_command="echo native")
    macros = ScaleOperator(
        task_id="macros",
        number=1.5,
        title="{{ format_table('sales', ds) }} {{ params.region | reverse_text }} {{ macros.ds_add(ds, 1) }}"
        " {{ ti.xcom_pull('plain', key='title').text }} {{ ti.xcom_pull('native') }} {{ var.value.bucket }}",
    )
    deferred = DeferredOperator(task_id="deferred", number=20)
    sensor = SecondPokeSensor(task_id="sensor", mode="reschedule", poke_interval=0.1)
    [plain, native] >> macros >> deferred >> sensor

    callbacks = create_callbacks("execute", "success", "retry", "failure", "skipped")
    retried = RaiseOperator(task_id="retried", outcome="retry", retries=1, **callbacks)
    failed = RaiseOperator(task_id="failed", outcome="fail", retries=3, **callbacks)
    skipped = RaiseOperator(task_id="skipped", outcome="skip", **callbacks)
    failed >> EmptyOperator(task_id="after_failed")
    skipped >> EmptyOperator(task_id="after_skipped")

    @task.branch
    def select_path(result):
        return "left" if result["result"] == 41 else "right"

    join = BashOperator(task_id="join", bash_command="echo joined", trigger_rule="none_failed_min_one_success")
    paths = [ScaleOperator(task_id=name, number=1) for name in ("left", "right")]
    select_path(deferred.output) >> paths >> join

    @task(multiple_outputs=True)
    def describe_batch():
        return {"bucket": Variable.get("bucket"), "size": 2}

    @task
    def list_numbers(size):
        return list(range(1, size + 1))

    @task
    def add_all(numbers):
        return sum(numbers)

    @task
    def negate(number):
        return -number

    @task_group
    def per_number(number):
        return negate(number)

    numbers = list_numbers(describe_batch()["size"])
    add_all(ScaleOperator.partial(task_id="mapped", title="{{ ds }}").expand(number=numbers, factor=[1, 100]).output)
    per_number.expand(number=numbers)
