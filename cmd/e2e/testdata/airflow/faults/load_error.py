"""An Airflow DAG file that raises an error of several lines."""

raise RuntimeError("the real cause\n(see the manual)")
