from datetime import datetime, timezone

from airflow import DAG
from airflow.decorators import task
from custom import Asset

orders = Asset("s3://lake/orders")

with DAG("consumer", schedule=[orders], start_date=datetime(2026, 1, 1, tzinfo=timezone.utc)):

    @task(inlets=[orders])
    def read_events(inlet_events, **context):
        triggering = context.get("triggering_asset_events") or context["triggering_dataset_events"]
        return [event.extra for events in (inlet_events[orders], *triggering.values()) for event in events]

    read_events()
