"""The report must name each task whose id starts with `time`, and none of the others."""
import datetime as dt
from datetime import date, datetime, timedelta

from common.airflow_names import *

EPOCH = date(2026, 1, 1)


def week_after(day):
    return day + timedelta(weeks=1)


def keep(ti, value):
    ti.xcom_push(key="kept", value=value)


def time_made():
    return datetime(2026, 3, 1)


def time_nested(**context):
    days = {"all": []}
    for n in range(2):
        days["all"].append(context["logical_date"] + timedelta(n))
    return days


def time_helped():
    return max(week_after(EPOCH), EPOCH)


def time_pushed(ti, data_interval_end):
    keep(ti, data_interval_end)
    return "kept"


def time_imported():
    from datetime import time

    return [time(hour) for hour in (1, 2)]


def time_given(at=EPOCH):
    return at


def text(logical_date, ti):
    start = dt.datetime.now()
    keep(ti, start.isoformat())
    return {"day": week_after(logical_date).strftime("%F"), "at": str(start), "late": start.hour > 9, "note": f"{EPOCH}"}


def number():
    took = datetime.now() - datetime(2026, 1, 1)
    return [each.year for each in [EPOCH]] if took else took.total_seconds()


with DAG("xcom_times", schedule="@once", start_date=datetime(2026, 2, 1)):
    PythonOperator(task_id="unread", python_callable=time_made)
    for givers in (time_made, time_nested, time_helped, text), (time_pushed, time_imported, time_given, number):
        given = [PythonOperator(task_id=each.__name__, python_callable=each).output for each in givers]
        PythonOperator(task_id="after_" + givers[-1].__name__, python_callable=lambda *values: None, op_args=given)
