"""Runs one try of an Airflow operator, with dagc in the role of Airflow's services."""
