"""Apache Spark: Spark Connect at the second argument's port, and Databricks' statement API in front of it at the first's."""

import os
import sys
import uuid
from functools import cache
from typing import Any

from front import Request, Response, pages, serve
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": sys.argv[2],
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    # A zone that a careless client would trip over.
    "spark.sql.session.timeZone": "Asia/Kathmandu",
}
if "WHYDIFF_TEST_AT_SCALE" not in os.environ:
    # For a few rows, compiling and replanning cost more than they save.
    SETTINGS |= {
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.leafNodeDefaultParallelism": "1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.artifact.isolation.enabled": "false",
    }
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
spark = SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate()
spark.sparkContext.setLogLevel("OFF")
spark.sql("create schema if not exists test")
spark.sql("create schema if not exists bricks")
spark.sql("use bricks")
statements: dict[str, list[Any]] = {}
sessions: dict[str, dict[str, str]] = {}
# Like an older workspace, the stand-in is not in ANSI mode unless a session asks for that.
spark.conf.set("spark.sql.ansi.enabled", "false")
SESSION_SETTINGS = {"ansi_mode": "spark.sql.ansi.enabled", "timezone": "spark.sql.session.timeZone"}
# Far below the real limit of 25 MiB, so that tests meet it.
MAX_INLINE_ROWS = 100


@cache
def session_with(settings: tuple[tuple[str, str], ...]) -> SparkSession:
    session = spark.newSession() if settings else spark
    session.sql("use bricks")
    for name, value in settings:
        session.conf.set(SESSION_SETTINGS[name], value)
    return session


def failure(message: str) -> dict[str, Any]:
    return {"status": {"state": "FAILED", "error": {"message": message[:900]}}}


def run(name: str, body: dict[str, Any]) -> dict[str, Any]:
    session = session_with(tuple(sessions.get(body.get("session_id", ""), {}).items()))
    try:
        found = session.sql(body["statement"]).collect()
    except Exception as error:  # noqa: BLE001 (any failure is the client's to see)
        return failure(str(error))
    rows = [[None if cell is None else str(cell) for cell in row] for row in found]
    is_inline = body["disposition"] == "INLINE"
    if is_inline and len(rows) > MAX_INLINE_ROWS:
        return failure("Inline byte limit exceeded. Statements executed with disposition=INLINE can have a result size")
    statements[name] = [{"data_array": page} if is_inline else page for page in pages(rows)]
    manifest = {"total_chunk_count": len(statements[name]), "total_row_count": len(rows)}
    first = statements[name][0] if is_inline and rows else {}
    return {"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": first}


def answer(request: Request) -> Response:
    parts = request.path.strip("/").split("/")
    if parts[0] == "link":
        return (
            Response(400, {})
            if "authorization" in request.headers
            else Response(200, statements[parts[1]][int(parts[2])])
        )
    if request.headers.get("authorization") != "Bearer whydiff":
        return Response(401, {"message": "Invalid access token"})
    name = str(uuid.uuid4())
    match parts[3:]:
        case ["sessions"]:
            sessions[name] = request.json()["session_confs"]
            return Response(200, {"session_id": name})
        case ["sessions", name]:
            del sessions[name]
            return Response(200, {})
        case ["statements"]:
            return Response(200, {"statement_id": name, **run(name, request.json())})
        case ["statements", name, "result", "chunks", index] if "data_array" in statements[name][int(index)]:
            return Response(200, statements[name][int(index)])
        case ["statements", name, "result", "chunks", index]:
            link = f"http://127.0.0.1:{sys.argv[1]}/link/{name}/{index}"
            return Response(200, {"external_links": [{"chunk_index": int(index), "external_link": link}]})
    return Response(404, {"message": "No such route"})


serve(answer)
