"""The DB-API drivers: how each connects, binds parameters and reports a row count.

A connection has the fields and the extra settings that Airflow's hook for its type reads.
"""

from __future__ import annotations

import base64
import datetime
import importlib
import json
import time
from pathlib import Path
from typing import Any, ClassVar

LOCK_TIMEOUT_SECONDS = 600
LOCK_RETRY_SECONDS = 0.1


class Driver:
    """A connection type. The default parameter style is qmark."""

    module_name: ClassVar[str]
    package_name: ClassVar[str]
    # The prefix of the names of the columns in which the server returns the row count of a write.
    count_column_prefix: ClassVar[str | None] = None

    def __init__(self, settings: dict[str, Any], timezone: str) -> None:
        self.settings = settings
        self.extra: dict[str, Any] = settings.get("extra") or {}
        self.timezone = timezone

    def connect(self, module: Any) -> Any:
        """Returns a connection that commits each statement outside an explicit transaction."""
        raise NotImplementedError

    def open_cursor(self, connection: Any) -> Any:
        """Returns the cursor for one statement. Some drivers keep the description of a cursor's previous result."""
        return connection.cursor()

    def bind_parameters(self, segments: list[str], values: list[Any]) -> tuple[str, Any]:
        """Returns the statement that has a parameter marker between the segments, and its parameters."""
        return "?".join(segments), values

    def normalize_column_name(self, name: str) -> str:
        return name

    def select_extras(self, *names: str) -> dict[str, Any]:
        """Returns the extra settings among names that have a value."""
        selected = {name: self.extra.get(name) for name in names}
        return {name: parse_setting(value) for name, value in selected.items() if value not in (None, "")}


def parse_setting(value: Any) -> Any:
    """Decodes a boolean, a list or an object that a connection's URI stores as text."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if isinstance(value, str) and value.startswith(("{", "[")):
        return json.loads(value)
    return value


def bind_named(segments: list[str], values: list[Any], marker: str, escape_percent: bool) -> tuple[str, Any]:
    """Binds values in the named or pyformat style. marker is a format string for the parameter's name.

    escape_percent suits a driver that replaces %% with %, even in a statement without parameters.
    """
    parameters = {f"p{index}": value for index, value in enumerate(values)}
    if escape_percent:
        segments = [segment.replace("%", "%%") for segment in segments]
    statement = segments[0] + "".join(marker.format(name) + text for name, text in zip(parameters, segments[1:]))
    return statement, parameters


class DuckDB(Driver):
    module_name = "duckdb"
    package_name = "duckdb"
    count_column_prefix = "Count"

    def connect(self, module: Any) -> Any:
        options = self.select_extras("read_only", "settings")
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while True:
            try:
                connection = module.connect(
                    self.settings["host"], read_only=options.get("read_only", False), config=options.get("settings", {})
                )
                break
            except module.IOException as error:
                # One process at a time can open a file for writing, and DuckDB does not wait for its lock.
                if "Could not set lock" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(LOCK_RETRY_SECONDS)
        connection.execute("SET TimeZone = ?", [self.timezone])
        return connection

    def open_cursor(self, connection: Any) -> Any:
        return connection  # A DuckDB cursor is another connection, with its own transaction.


class Snowflake(Driver):
    module_name = "snowflake.connector"
    package_name = "snowflake-connector-python"
    count_column_prefix = "number of rows"

    def connect(self, module: Any) -> Any:
        self.extra = {name.replace("extra__snowflake__", ""): value for name, value in self.extra.items()}
        options = self.select_extras(
            "account", "warehouse", "database", "region", "role", "authenticator", "session_parameters",
            "host", "port", "token", "insecure_mode", "proxy_host", "proxy_port", "proxy_user", "proxy_password",
        )  # fmt: skip
        password = self.settings.get("password")
        if self.extra.get("private_key_file") or self.extra.get("private_key_content"):
            options["private_key"] = self.load_private_key(password)
        else:
            options["password"] = password
        return module.connect(
            user=self.settings.get("login"),
            schema=self.settings.get("schema"),
            paramstyle="qmark",
            autocommit=True,
            timezone=self.timezone,
            **options,
        )

    def load_private_key(self, passphrase: str | None) -> Any:
        content = self.extra.get("private_key_content") or Path(self.extra["private_key_file"]).read_text()
        pem = content.encode() if "-----BEGIN" in content else base64.b64decode(content)
        serialization = importlib.import_module("cryptography.hazmat.primitives.serialization")
        return serialization.load_pem_private_key(pem, passphrase.strip().encode() if passphrase else None)

    def bind_parameters(self, segments: list[str], values: list[Any]) -> tuple[str, Any]:
        # A datetime is otherwise bound as TIMESTAMP_NTZ, which drops its offset.
        typed = [("TIMESTAMP_TZ", value) if isinstance(value, datetime.datetime) else value for value in values]
        return super().bind_parameters(segments, typed)

    def normalize_column_name(self, name: str) -> str:
        return name.lower() if name.isupper() else name


class BigQuery(Driver):
    module_name = "google.cloud.bigquery.dbapi"
    package_name = "google-cloud-bigquery"

    def connect(self, module: Any) -> Any:
        self.extra = {name.replace("extra__google_cloud_platform__", ""): value for name, value in self.extra.items()}
        if self.select_extras("impersonation_chain", "key_secret_name", "credential_config_file"):
            raise ValueError("impersonation_chain, key_secret_name and credential_config_file are not supported")
        client_class = importlib.import_module("google.cloud.bigquery").Client
        options = self.select_extras("project", "location")
        keys = self.select_extras("key_path", "keyfile_dict")
        if "key_path" in keys:
            return module.connect(client_class.from_service_account_json(keys["key_path"], **options))
        if "keyfile_dict" in keys:
            return module.connect(client_class.from_service_account_info(keys["keyfile_dict"], **options))
        return module.connect(client_class(**options))

    def bind_parameters(self, segments: list[str], values: list[Any]) -> tuple[str, Any]:
        return bind_named(segments, values, "%({})s", escape_percent=True)


class Databricks(Driver):
    module_name = "databricks.sql"
    package_name = "databricks-sql-connector"
    count_column_prefix = "num_affected_rows"

    def connect(self, module: Any) -> Any:
        token = self.extra.get("token") or self.settings.get("password")
        # Without a token, the driver would open a browser to log in.
        if not token or not self.extra.get("http_path") or self.extra.get("service_principal_oauth"):
            raise ValueError("it needs the extra setting http_path, and an access token as its password")
        return module.connect(
            self.settings.get("host"),
            self.extra["http_path"],
            token,
            schema=self.settings.get("schema"),
            **self.select_extras("catalog", "session_configuration"),
        )

    def bind_parameters(self, segments: list[str], values: list[Any]) -> tuple[str, Any]:
        return bind_named(segments, values, ":{}", escape_percent=False)


class Trino(Driver):
    module_name = "trino.dbapi"
    package_name = "trino"
    count_column_prefix = "rows"

    def connect(self, module: Any) -> Any:
        options = {"catalog": "hive", "timezone": self.timezone}
        options.update(
            self.select_extras("catalog", "source", "verify", "session_properties", "client_tags", "timezone", "roles")
        )
        protocol = self.extra.get("protocol", "http")
        return module.connect(
            host=self.settings.get("host"),
            port=self.settings.get("port", 443 if protocol == "https" else 8080),
            user=self.settings.get("login"),
            schema=self.settings.get("schema"),
            http_scheme=protocol,
            auth=self.create_authentication(),
            **options,
        )

    def create_authentication(self) -> Any:
        auth = importlib.import_module("trino.auth")
        method = self.extra.get("auth")
        if method == "jwt":
            return auth.JWTAuthentication(self.extra.get("jwt__token") or Path(self.extra["jwt__file"]).read_text())
        if method == "certs":
            paths = self.extra["certs__client_cert_path"], self.extra["certs__client_key_path"]
            return auth.CertificateAuthentication(*paths)
        if method:
            raise ValueError(f"the extra setting auth is {method!r}, not jwt or certs")
        if self.settings.get("password"):
            return auth.BasicAuthentication(self.settings.get("login"), self.settings["password"])
        return None


class ClickHouse(Driver):
    module_name = "clickhouse_connect.dbapi"
    package_name = "clickhouse-connect"
    count_column_prefix = "written_rows"

    def connect(self, module: Any) -> Any:
        nested = self.select_extras("client_kwargs", "session_settings")
        options = {**nested.get("client_kwargs", {}), **self.select_extras("secure", "verify", "compress")}
        return module.connect(
            host=self.settings.get("host", "localhost"),
            port=self.settings.get("port"),
            username=self.settings.get("login", "default"),
            password=self.settings.get("password", ""),
            database=self.settings.get("schema", "default"),
            **nested.get("session_settings", {}),  # The driver sends the arguments that it does not know as settings.
            **options,
        )

    def bind_parameters(self, segments: list[str], values: list[Any]) -> tuple[str, Any]:
        return bind_named(segments, values, "%({})s", escape_percent=True)


class SQLServer(Driver):
    module_name = "pymssql"
    package_name = "pymssql"

    def connect(self, module: Any) -> Any:
        options = self.select_extras("tds_version", "encryption", "read_only", "appname", "conn_properties")
        return module.connect(
            server=self.settings.get("host", ""),
            port=str(self.settings.get("port", 1433)),
            user=self.settings.get("login"),
            password=self.settings.get("password"),
            database=self.settings.get("schema", ""),
            autocommit=True,
            **options,
        )

    def bind_parameters(self, segments: list[str], values: list[Any]) -> tuple[str, Any]:
        # This driver replaces only the markers, and does not unescape %%.
        return bind_named(segments, values, "%({})s", escape_percent=False)


DRIVERS: dict[str, type[Driver]] = {
    "duckdb": DuckDB,
    "snowflake": Snowflake,
    "gcpbigquery": BigQuery,
    "google_cloud_platform": BigQuery,
    "databricks": Databricks,
    "trino": Trino,
    "clickhouse": ClickHouse,
    "mssql": SQLServer,
}
