"""Jinja and bash, in a timezone whose day is not Airflow's. Each script tests its own values."""
import pendulum
from airflow.timetables.interval import CronDataIntervalTimetable

from common.airflow_names import *

SAME = {
    "ds": "2026-03-03",
    "logical_date.int_timestamp": "1772550000",
    "params.until | default(ds, true)": "2026-03-03",
    "prev_ds": "2026-03-02",
    "ts_nodash": "20260303T150000",
    "macros.ds_add(ds, -3)": "2026-02-28",
    "macros.ds_format(ds, '%Y-%m-%d', '%d/%m')": "03/03",
    "data_interval_end | ds": "2026-03-04",
    "data_interval_start.in_timezone('Asia/Tokyo').format('YYYY/MM/DD')": "2026/03/04",
    "(logical_date - macros.timedelta(days=1, hours=2)).strftime('%d %H')": "02 13",
    "logical_date.subtract(days=3).start_of('month').to_date_string()": "2026-02-01",
    "logical_date.replace(day=1, hour=0).isoformat()": "2026-03-01T00:00:00+00:00",
    "logical_date.year + 1": "2027",
    "params.full": "True",
    "params.until ~ params.limit": "NoneNone",
    "params.names | join('+') | upper": "A+B",
    "params.names | length": "2",
    "var.value.get('absent', 'usual')": "usual",
    "var.json.limits.rows": "5",
    "conn.shop.host ~ ':' ~ conn.shop.port": "shop.example:8443",
    "dag_run.conf.get('note', 'none')": "none",
    "dag_run.conf['other'] | default('unset')": "unset",
    "'on' if params.size > 2 else 'off'": "on",
    "dag_run.conf['note'] if dag_run and 'note' in dag_run.conf else 'no note'": "no note",
    "dag_run.conf['note'] if dag_run.conf else 'no conf'": "no conf",
    "stage": "test",
    "dag.dag_id ~ '.' ~ task.task_id[:4]": "templates.same",
    "ti.xcom_pull(task_ids='count')": "3",
}

with DAG(
    "templates",
    schedule=CronDataIntervalTimetable("0 0 * * *", "Asia/Tokyo"),
    start_date=pendulum.datetime(2026, 1, 1, tz="Asia/Tokyo"),
    catchup=False,
    params={"full": True, "names": ["a", "b"], "size": Param(3, type="integer", minimum=1), "flags": "-n 1", "until": None, "limit": Param(None, type=["null", "integer"])},
    user_defined_macros={"stage": "test"},
):
    count = BashOperator(task_id="count", bash_command="false | true; false; echo 3")
    count >> BashOperator(task_id="same", bash_command="set -ex\n" + "\n".join('test "{{ %s }}" = "%s"' % pair for pair in SAME.items()))
    BashOperator(task_id="from_file", bash_command="scripts/report.sh", params={"table": "orders"})
    BashOperator(
        task_id="control",
        bash_command="""
        set -- {% for name in params.names %}--name={{ name }} {% endfor %}{% if params.full %}--full{% else %}--part{% endif %}
        {% for n in range(2) %}set -- "$@" {{ n }}
        {% endfor %}
        test "$*" = "--name=a --name=b --full 0 1" && test "$(seq 3 | head {{ params.flags }})" = 1
        """,
    )
    BashOperator(
        task_id="words",
        bash_command="""
        # It's one word a name, and none for a flag that is off.
        set -- {{ '' if params.full else '--part' }} {{ params.names | join(' ') }} {{ '--day ' ~ ds }} {{ dag_run.conf.get('more', '') }}
        test $# = 4
        set -- "{{ params.names | join('" "') }}"
        test $# = 2
        """,
    )
    BashOperator(task_id="braces", bash_command="test '{% raw %}{{.Name}}{% endraw %}' = \"$B\"", env={"B": "{{ '{{' }}.Name}}"}, append_env=True)
    BashOperator(task_id="beside", bash_command=f"test -f '{__file__}'")
    BashOperator(task_id="own_skip", bash_command="exit 7", skip_on_exit_code=7)
    BashOperator(task_id="no_skip", bash_command="exit 99", skip_on_exit_code=None) >> EmptyOperator(task_id="last", trigger_rule="all_done")
    count >> BashOperator(task_id="adds_edge", bash_command="test {{ ti.xcom_pull('other') }} = 1")
    BashOperator(task_id="other", bash_command="echo 1")
