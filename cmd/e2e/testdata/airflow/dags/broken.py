"""An Airflow DAG file that ends the interpreter."""
import os

os._exit(3)
