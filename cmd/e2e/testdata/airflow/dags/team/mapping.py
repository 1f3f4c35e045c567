"""Mapped Airflow tasks, in a folder below their helpers."""
from common.airflow_names import *
from common.money import cents

with DAG("mapping", schedule=None):

    @task
    def numbers():
        return [1, 2]

    @task
    def add(x, y, z=0):
        return x + y + z

    @task
    def same(got, want):
        assert list(got) == want, got

    @task
    def pair(both):
        return both[0] * both[1]

    @task_group
    def price(amount):
        @task
        def convert(amount):
            return cents(amount, "EUR")

        @task
        def round_up(total):
            return total + 1

        return round_up(convert(amount))

    found = numbers()
    same.override(task_id="product")(add.partial(z=100).expand(x=found, y=[10, 20]), [111, 121, 112, 122])
    same.override(task_id="keywords")(add.override(task_id="add_kwargs").expand_kwargs([{"x": 1, "y": 2}, {"x": 3, "y": 4}]), [3, 7])
    same.override(task_id="zipped")(pair.expand(both=found.zip(found)), [1, 4])
    keyed = PythonOperator(task_id="keyed", python_callable=lambda ti: ti.xcom_push(key="row ids", value=[3, 4]))
    same.override(task_id="zipped_key")(found.zip(keyed.output["row ids"]), [[1, 3], [2, 4]])
    echo = BashOperator.partial(task_id="echo").expand(bash_command=["echo a b", "echo {{ ds }}"])
    same.override(task_id="echoed")(echo.output, ["a b", "2026-03-04"])
    classic = PythonOperator.partial(task_id="classic", python_callable=lambda n: -n).expand(op_kwargs=[{"n": 1}, {"n": 2}])
    same.override(task_id="negated")(classic.output, [-1, -2])
    price.expand(amount=found) >> EmptyOperator(task_id="end")
