"""Native and Airflow tasks that exchange XComs. Each task asserts its inputs."""

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task, task_group
from shop_operators import GreetOperator

SETTINGS = None


def load_settings():
    global SETTINGS
    SETTINGS = "loaded"


with DAG("mixed", schedule=None, default_args={"owner": "shop"}):

    @task
    def numbers():
        return [1, 2]

    @task
    def pair():
        return (1, 2)

    @task
    def double(n, ti=None):
        return 2 * n

    @task_group
    def each_number(n):
        double.override(task_id="inner")(n)

    @task
    def verify(doubled, pair, ti=None):
        load_settings()
        assert (list(doubled), pair, SETTINGS) == ([4, 6], (1, 2), "loaded")
        assert ti.xcom_pull(task_ids="shell") == "native"
        assert ti.xcom_pull(task_ids="plain") == "2026-03-04 {'a': [1]}"
        assert ti.xcom_pull(task_ids="modified") == "later None"
        assert list(ti.xcom_pull(task_ids="each_number.inner", map_indexes=[0, 1])) == [2, 4]

    values = numbers()
    modified = GreetOperator(task_id="modified", day="first")
    modified.day = "later"
    verified = verify(double.expand(n=values.map(lambda n: n + 1)), pair())
    each_number.expand(n=values) >> verified
    [
        BashOperator(task_id="shell", bash_command="echo native"),
        GreetOperator(task_id="plain", day="{{ ds }}", options={"a": [1]}),
        GreetOperator(task_id="secret", day="any", password="canary-literal"),
        modified,
    ] >> verified
    verified >> EmptyOperator(task_id="end")
