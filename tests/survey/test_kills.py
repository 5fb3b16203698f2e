"""Real processes, killed midway. The finished output must equal that of an undisturbed run."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest
from distributed import Client
from pandas.testing import assert_frame_equal

from misspec import find_periods, write_periods

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")
MAIN = "import sys, misspec.cli; sys.exit(misspec.cli.main())"
# Holds the run once it has saved three partitions, so that no race decides where it is killed.
PAUSE = """
import pathlib, time
from misspec.survey.checkpoint import Checkpoint

def append(self, stage, value, append=Checkpoint.append):
    append(self, stage, value)
    if len(list(self.results("search"))) == 3:
        (flag := self.folder / "paused").touch()
        while flag.exists():
            time.sleep(0.01)

Checkpoint.append = append
"""


@pytest.fixture(scope="module")
def catalogue(simulate, tmp_path_factory):
    path = tmp_path_factory.mktemp("catalogue") / "shuffled.parquet"
    simulate(range(400)).sample(frac=1, random_state=0).to_parquet(path)
    return path, find_periods(path, period_range=(0.45, 0.75), workers=1)


def command(path, output, *more, before=""):
    options = ["--min-period", "0.45", "--max-period", "0.75", "-o", output, *more]
    return [sys.executable, "-c", before + MAIN, "period", path, *options]


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_until_midway(output, run):
    """Returns the file whose removal lets the run go on."""
    flag = output.with_name(f"{output.name}.partial") / "paused"
    wait_for(lambda: run.poll() is not None or flag.exists())
    assert run.poll() is None
    return flag


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_resumes(catalogue, tmp_path):
    path, undisturbed = catalogue
    output = tmp_path / "out.parquet"
    with subprocess.Popen(command(path, output, "--workers", "2", before=PAUSE)) as run:
        try:
            flag = wait_until_midway(output, run)
            children = psutil.Process(run.pid).children(recursive=True)
        finally:
            run.kill()
    flag.unlink()
    assert len(children) >= 2 and not output.exists()
    wait_for(lambda: all(map(has_ended, children)))
    write_periods(path, output, period_range=(0.45, 0.75), workers=1)
    assert_frame_equal(pd.read_parquet(output), undisturbed, check_exact=True)
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_workers_start_leaves_no_trace(catalogue, tmp_path, number):
    before = f"""
import os, time
from misspec.survey import job, pool
job.MOST_BYTES_IN_MEMORY = 0
pool._in_order = lambda *_: (time.sleep(0.02), os.killpg(0, {int(number)}), time.sleep(600))
"""
    arguments = [sys.executable, "-c", before + MAIN, "period", catalogue[0], "-q", "--workers=2"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    run = subprocess.run(
        arguments, env=environment, start_new_session=True, capture_output=True, text=True
    )
    assert run.returncode == 128 + number and list(tmp_path.iterdir()) == []
    assert run.stderr == ("misspec: interrupted\n" if number == signal.SIGINT else "")


def test_a_cluster_without_workers_says_that_it_waits(catalogue, capsys):
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    few = pd.read_parquet(catalogue[0]).query("id < 2")
    with Client(n_workers=0, processes=False, **local) as client, ThreadPoolExecutor() as threads:
        run = threads.submit(find_periods, few, period_range=(0.45, 0.75), client=client)
        wait_for(lambda: "waiting for a worker" in capsys.readouterr().err)
        client.cluster.scale(1)
        assert_frame_equal(run.result(600), catalogue[1][:2])


def test_a_full_disk_is_one_clear_line(catalogue, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)); "
    output = tmp_path / "out.csv"
    run = subprocess.run(
        command(catalogue[0], output, before=limit), capture_output=True, text=True
    )
    assert run.returncode == 1 and not output.exists()
    assert run.stderr.startswith("misspec: error: cannot write") and run.stderr.count("\n") == 1


def test_a_killed_dask_worker_loses_nothing(catalogue, tmp_path):
    path, undisturbed = catalogue
    output, contact = tmp_path / "out.parquet", tmp_path / "scheduler.json"
    # The HTTP port opens even with no dashboard, so it too is bound to loopback.
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen(arguments, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        dask = [sys.executable, "-m", "dask"]
        start(*dask, "scheduler", *local, "--port", "0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        alone = ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        workers = [start(*dask, "worker", address, *local, *alone) for _ in range(2)]
        client = stack.enter_context(Client(address, timeout=600))
        client.wait_for_workers(2, timeout=600)
        run = start(*command(path, output, "--scheduler", address, before=PAUSE))
        flag = wait_until_midway(output, run)
        workers[0].kill()
        wait_for(lambda: len(client.nthreads()) == 1)
        flag.unlink()
        assert run.wait(600) == 0
        few = pd.read_parquet(path).query("id < 3")
        assert_frame_equal(
            find_periods(few, period_range=(0.45, 0.75), client=client), undisturbed[:3]
        )
    assert_frame_equal(pd.read_parquet(output), undisturbed, check_exact=True)
