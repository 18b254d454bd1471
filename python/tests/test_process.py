"""whydiff as a guest in a Python process, and the rest of the wheel."""

import concurrent.futures
import os
import pathlib
import signal
import subprocess
import sys
import textwrap
import time
import uuid

import nbclient
import nbformat
import pytest
from conftest import counts, orders

import whydiff

POSTGRES = os.environ["WHYDIFF_TEST_POSTGRES"]
EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)


def python(script, **options):
    done = run(sys.executable, "-c", textwrap.dedent(script), **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def running(marker):
    sql = f"select pid from pg_stat_activity where state = 'active' and wait_event = 'PgSleep' and query like '%{marker}%'"
    return whydiff.diff(*[whydiff.query(POSTGRES, sql)] * 2).report["rows"]["source"] > 0


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def test_threads_compare_at_once():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        sizes = [500, 7000, 1000, 8000] * 2
        results = pool.map(lambda rows: whydiff.diff(orders(rows), orders(rows, True)), sizes)
        assert [counts(result) for result in results] == [(rows * 6 // 50, 1, 0) for rows in sizes]


def test_other_threads_run_meanwhile_and_progress_can_stop_the_work():
    marker, phases, has_been_seen = uuid.uuid4().hex, set(), []

    def watch(phase, _rows):
        phases.add(phase)
        if has_been_seen:
            raise InterruptedError

    slow = whydiff.query(POSTGRES, f"select 1 as id, '{marker}' as a from pg_sleep(100)")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        future = pool.submit(whydiff.diff, slow, slow, key="id", progress=watch)
        wait_until(lambda: running(marker))
        has_been_seen.append(True)
        assert isinstance(future.exception(60), InterruptedError)
    assert any(phases)


def test_ctrl_c_cancels_the_statement_and_leaves_python_usable():
    marker = uuid.uuid4().hex
    script = f"""
import signal, whydiff
signal.signal(signal.SIGINT, signal.default_int_handler)
slow, quick = (whydiff.query({POSTGRES!r}, f"select 1 as id, '{marker}' as a from pg_sleep({{n}})") for n in (1000, 0))
try:
    whydiff.diff(slow, slow, key="id")
except KeyboardInterrupt:
    print(whydiff.diff(quick, quick).verdict)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        wait_until(lambda: running(marker))
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0] == "same\n"
    wait_until(lambda: not running(marker))


@pytest.mark.parametrize("version", ["1.1.3", "1.5.6", "2.0.1"])
def test_beside_another_duckdb(version, tmp_path):
    installed = run(
        sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "other", f"duckdb=={version}"
    )
    assert installed.returncode == 0, installed.stderr
    for imports in ("duckdb, whydiff", "whydiff, duckdb"):
        script = f"""
            import {imports}
            sides = [duckdb.sql(f"select i as id, i * {{n}} as a from range(9000) t(i)") for n in (1, 2)]
            print(whydiff.diff(*sides).report["rows"]["changed"], duckdb.sql("select version()").fetchall()[0][0])
        """
        assert python(script, env={**os.environ, "PYTHONPATH": str(tmp_path / "other")}) == f"8999 v{version}"


def test_no_frame_library_is_needed():
    script = f"""
        import sys
        sys.modules.update(pandas=None, polars=None, pyarrow=None, numpy=None)
        import whydiff
        print(len(whydiff.diff({str(EXAMPLES / "orders_old.csv")!r}, {str(EXAMPLES / "orders_new.csv")!r}).rows()))
    """
    assert python(script) == "326"


def test_a_forked_process_is_refused_and_does_not_hang():
    script = f"""
        import os, whydiff
        sides = [{str(EXAMPLES / "orders_old.csv")!r}] * 2
        whydiff.diff(*sides)
        if os.fork() == 0:
            try:
                whydiff.diff(*sides)
            except whydiff.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    assert "was forked" in python(script)


def test_the_example_notebook():
    notebook = nbformat.read(EXAMPLES / "orders.ipynb", as_version=4)
    slow = f"whydiff.query({POSTGRES!r}, 'select 1 as id from pg_sleep(1)')"
    notebook.cells.append(nbformat.v4.new_code_cell(f"_ = whydiff.diff({slow}, {slow}, key='id')"))
    nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": EXAMPLES}}).execute()
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert any(data.get("text/html", "").startswith("<iframe") for data in shown)
    # The line of progress was shown, and then emptied.
    assert [output["data"] for output in notebook.cells[-1].outputs] == [{"text/plain": ""}]


def test_the_wheel_has_the_command_and_needs_nothing_of_the_checkout():
    prefix = pathlib.Path(sys.prefix)
    done = run(prefix / "bin/whydiff", "diff", EXAMPLES / "orders_old.csv", EXAMPLES / "orders_new.csv")
    assert (done.returncode, "TimeZoneShift" in done.stdout) == (1, True)
    assert run(prefix / "bin/whydiff", "--version").stdout == f"whydiff {whydiff.__version__}\n"
    libraries = {
        line.split()[-1] for line in pathlib.Path("/proc/self/maps").read_text().splitlines() if "libduckdb" in line
    }
    assert libraries and all(pathlib.Path(path).is_relative_to(prefix) for path in libraries)
    assert "listen" in (prefix / "share/man/man1/whydiff-serve.1").read_text()
    complete = "COMP_WORDS=(whydiff diff --materi); COMP_CWORD=2; _whydiff whydiff --materi diff; echo $COMPREPLY"
    assert (
        run("bash", "-c", f"source {prefix}/share/bash-completion/completions/whydiff; {complete}").stdout
        == "--materialize\n"
    )
