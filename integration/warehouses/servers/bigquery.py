"""BigQuery's jobs API in front of ZetaSQL, Google's analyzer and evaluator. Tables and their past live here."""

import ctypes
import re
import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import wasmtime
from front import Request, Response, pages, serve
from zetasql.core import ZetaSqlLocalService, wasm_client
from zetasql.types import LanguageOptions
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2

NAME = r"(?:`test`\.)?`?(\w+)`?"
MARK = r"(?: options \(description = '([^']*)'\))?"
OLDER_NAMES = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
BYTES_A_CELL = 1_000_000


def cached() -> wasmtime.Config:
    config = wasmtime.Config()
    config.cache = True
    return config


def write_bytes(client: Any, at: int, data: bytes) -> None:
    ctypes.memmove(ctypes.addressof(client.memory.data_ptr().contents) + at, data, len(data))


# The package compiles its module at every start, and copies requests a byte at a time.
wasm_client.Config = cached
wasm_client.WasmClient.write_bytes = write_bytes
client = ZetaSqlLocalService.get_instance().wasm_client
language = LanguageOptions.maximum_features().to_proto()
language.product_mode = options_pb2.PRODUCT_EXTERNAL
del language.supported_statement_kinds[:]
lock = threading.Lock()


@dataclass
class Table:
    columns: list[Any]
    content: Any
    description: str | None = None


tables: dict[str, Table] = {}
history: list[tuple[datetime, dict[str, Table]]] = []
jobs: dict[str, Table | str] = {}
bills: dict[str, int] = {}


def call(method: str, request: Any, response: Any, known: dict[str, Table]) -> Any:
    request.options.language_options.CopyFrom(language)
    request.options.default_timezone = "UTC"
    request.simple_catalog.builtin_function_options.language_options.CopyFrom(language)
    for name, table in known.items():
        entry = request.simple_catalog.table.add(name=name)
        for column in table.columns:
            entry.column.add(name=column.name, type=column.type)
        request.table_content[name].CopyFrom(table.content)
    return client.call_grpc_func(f"ZetaSqlLocalService_{method}", request, response)


def type_name(kind: Any) -> str:
    name = type_pb2.TypeKind.Name(kind.type_kind).removeprefix("TYPE_").replace("DOUBLE", "FLOAT64")
    return f"ARRAY<{type_name(kind.array_type.element_type)}>" if name == "ARRAY" else name


def of_texts(names: str, rows: list[list[Any]]) -> Table:
    columns = [service.PreparedQueryState().columns.add(name=name) for name in names.split()]
    content = service.TableContent(table_data={})
    for column in columns:
        column.type.type_kind = type_pb2.TYPE_INT64 if "position" in column.name else type_pb2.TYPE_STRING
    for row in rows:
        cells = [
            {} if cell is None else {"int64_value" if isinstance(cell, int) else "string_value": cell} for cell in row
        ]
        content.table_data.row.add(cell=cells)
    return Table(columns, content)


def information_schema(view: str) -> Table:
    each = tables.items()
    match view:
        case "TABLES":
            return of_texts("table_schema table_name table_type", [["test", name, "BASE TABLE"] for name in tables])
        case "TABLE_OPTIONS":
            rows = [[name, "description", f'"{table.description}"'] for name, table in each if table.description]
            return of_texts("table_name option_name option_value", rows)
        case "COLUMNS":
            rows = [
                [name, column.name, type_name(column.type), "YES", "NULL", "NO", index]
                for name, table in each
                for index, column in enumerate(table.columns)
            ]
            return of_texts(
                "table_name column_name data_type is_nullable column_default is_hidden ordinal_position", rows
            )
    return of_texts("constraint_name table_name column_name ordinal_position position_in_unique_constraint", [])


def resolve(sql: str) -> tuple[str, dict[str, Table]]:
    """The statement with flat names, and the tables that it reads."""
    sql = sql.replace("`shop`.", "").replace("`test`.", "")
    travel = r"`(\w+)` for system_time as of timestamp '([^']+)'"
    times = {name: set() for name in re.findall(r"\w+", sql) if name in tables}
    for name, time in re.findall(travel, sql):
        times.setdefault(name, set()).add(time)
    sql, known = re.sub(travel, r"`\1`", sql), {}
    for name, asked in times.items():
        if len(asked) > 1:
            raise ValueError(
                "If a 'FOR SYSTEM_TIME AS OF' expression is used, all references of a table should use the same TIMESTAMP value."
            )
        then = [state for time, state in history if asked and time <= datetime.fromisoformat(min(asked))]
        known[name] = (then[-1] if asked else tables)[name]
    for view in re.findall(r"INFORMATION_SCHEMA\.(\w+)", sql):
        known[f"INFORMATION_SCHEMA_{view}"] = information_schema(view)
    return sql.replace("INFORMATION_SCHEMA.", "INFORMATION_SCHEMA_").replace("@@dataset_id", "'test'"), known


def select(sql: str) -> Table:
    sql, known = resolve(sql)
    result = call("EvaluateQuery", service.EvaluateQueryRequest(sql=sql), service.EvaluateQueryResponse, known)
    return Table(list(result.prepared.columns), result.content)


def write(sql: str) -> None:
    client.call_grpc_func(
        "ZetaSqlLocalService_Parse", service.ParseRequest(sql_statement=sql, options=language), service.ParseResponse
    )
    if found := re.fullmatch(rf"drop table if exists {NAME}", sql):
        tables.pop(found[1], None)
    elif found := re.fullmatch(rf"alter table {NAME} rename to {NAME}", sql):
        tables[found[2]] = tables.pop(found[1])
    elif found := re.fullmatch(rf"create table {NAME}{MARK} as\s(.*)", sql, re.DOTALL):
        tables[found[1]] = replace(select(found[3]), description=found[2])
    elif found := re.fullmatch(rf"create table {NAME} \((.*?)\){MARK}", sql, re.DOTALL):
        columns = [f"cast(null as {kind}) as {name}" for name, kind in re.findall(r"(`(?:\\.|[^`])+`) (\w+)", found[2])]
        tables[found[1]] = replace(select(f"select {', '.join(columns)} limit 0"), description=found[3])
    elif found := re.match(rf"insert into {NAME}", sql):
        sql, known = resolve(sql)
        result = call("EvaluateModify", service.EvaluateModifyRequest(sql=sql), service.EvaluateModifyResponse, known)
        content = service.TableContent(table_data={"row": tables[found[1]].content.table_data.row})
        for row in result.content:
            content.table_data.row.add(cell=row.cell)
        tables[found[1]] = replace(tables[found[1]], content=content)
    else:
        raise ValueError("this front does not know the statement")
    history.append((datetime.now(UTC), dict(tables)))


def text(cell: Any) -> str | None:
    kind = cell.WhichOneof("value")
    if kind in ("numeric_value", "bignumeric_value"):
        whole = int.from_bytes(getattr(cell, kind), "little", signed=True)
        return format(Decimal(f"{whole}e-{9 if kind == 'numeric_value' else 38}"), "f").rstrip("0").rstrip(".")
    return None if kind is None else str(getattr(cell, kind))


def refusal(message: str, reason: str, status: int = 400) -> Response:
    return Response(status, {"error": {"message": message, "errors": [{"reason": reason}]}})


def insert(job: dict[str, Any]) -> Response:
    name, query = job["jobReference"]["jobId"], job["configuration"]["query"]
    sql, reference = query["query"].strip(), {"jobReference": {"jobId": name, "location": "EU"}}
    try:
        read = [table for name, table in resolve(sql)[1].items() if name in tables]
        cost = sum(BYTES_A_CELL * len(table.columns) * len(table.content.table_data.row) for table in read)
        cost *= not sql.endswith("limit 0")
        if job["configuration"].get("dryRun"):
            return Response(200, {**reference, "statistics": {"totalBytesProcessed": str(cost)}})
        if cost > int(query.get("maximumBytesBilled", cost)):
            return refusal("Query exceeded limit for bytes billed", "bytesBilledLimitExceeded")
        bills[name] = cost
        is_write = sql.startswith(("create", "drop", "alter", "insert"))
        jobs[name] = (write(sql) or of_texts("", [])) if is_write else select(sql)
    except Exception as error:  # noqa: BLE001 (any failure is the client's to see)
        jobs[name] = str(error)
    return Response(200, reference)


def field(name: str, kind: Any) -> dict[str, Any]:
    if kind.type_kind == type_pb2.TYPE_ARRAY:
        return field(name, kind.array_type.element_type) | {"mode": "REPEATED"}
    members = [field(member.field_name, member.field_type) for member in kind.struct_type.field]
    return {"name": name, "type": OLDER_NAMES.get(type_name(kind), type_name(kind)), "fields": members}


def schema(table: Table) -> dict[str, Any]:
    return {"fields": [field(column.name, column.type) for column in table.columns]}


def description(name: str) -> Response:
    """A table whose name starts with `keyed` has its first column declared as its key."""
    if name not in tables:
        return refusal("Not found: Table", "notFound", 404)
    key = {"primaryKey": {"columns": [tables[name].columns[0].name]}} if name.startswith("keyed") else {}
    return Response(200, {"type": "TABLE", "schema": schema(tables[name]), "tableConstraints": key})


def results(result: Table | str, page: int) -> Response:
    if isinstance(result, str):
        return refusal(result, "invalidQuery")
    rows = list(result.content.table_data.row)
    parts = pages(rows) or [[]]
    body = {"jobComplete": True, "schema": schema(result), "totalRows": str(len(rows))}
    body["rows"] = [{"f": [{"v": text(cell)} for cell in row.cell]} for row in parts[page]]
    return Response(200, body | ({"pageToken": str(page + 1)} if page + 1 < len(parts) else {}))


def answer(request: Request) -> Response:
    if request.headers.get("authorization") != "Bearer whydiff":
        return refusal("Request had invalid authentication credentials", "authError", 401)
    with lock:
        if request.method == "POST":
            return insert(request.json())
        kind, name = request.path.split("/")[-2:]
        if kind == "tables":
            return description(unquote(name))
        if request.query.get("location") != "EU":
            return refusal("Not found: Job", "notFound", 404)
        if kind == "jobs":
            return Response(200, {"statistics": {"query": {"totalBytesBilled": str(bills[name])}}})
        return results(jobs[name], int(request.query.get("pageToken", 0)))


serve(answer)
