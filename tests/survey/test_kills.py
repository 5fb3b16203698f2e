"""Real processes, killed midway. The finished output must equal that of an undisturbed run."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import psutil
import pytest
from distributed import Client
from pandas.testing import assert_frame_equal

from misspec import find_periods

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")
MAIN = "import sys, misspec.cli; sys.exit(misspec.cli.main())"


@pytest.fixture(scope="module")
def catalogue(simulate, tmp_path_factory):
    path = tmp_path_factory.mktemp("catalogue") / "shuffled.parquet"
    simulate(range(400)).sample(frac=1, random_state=0).to_parquet(path)
    return path, find_periods(path, period_range=(0.45, 0.75), workers=1)


def command(path, output, *more, before=""):
    options = ["--min-period", "0.45", "--max-period", "0.75", "-o", output, *more]
    return [sys.executable, "-c", before + MAIN, "period", path, *options]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_until_midway(output, run):
    """The checkpoint starts at about 12 kB, and each partition adds about as much."""
    saved = output.with_name(f"{output.name}.partial") / "checkpoint.sqlite"
    wait_for(lambda: run.poll() is not None or (saved.exists() and saved.stat().st_size > 36_000))
    assert run.poll() is None


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_run_resumes(catalogue, tmp_path):
    path, undisturbed = catalogue
    output = tmp_path / "out.parquet"
    with subprocess.Popen(command(path, output, "--workers", "2")) as run:
        wait_until_midway(output, run)
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    assert len(children) >= 2 and not output.exists()
    wait_for(lambda: all(map(has_ended, children)))
    subprocess.run(command(path, output, "--workers", "1"), check=True)
    assert_frame_equal(pd.read_parquet(output), undisturbed, check_exact=True)
    assert list(tmp_path.iterdir()) == [output]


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
        client = stack.enter_context(Client(address))
        client.wait_for_workers(2, timeout=120)
        run = start(*command(path, output, "--scheduler", address))
        wait_until_midway(output, run)
        workers[0].kill()
        assert run.wait(120) == 0
        assert len(client.nthreads()) == 1
        few = pd.read_parquet(path).query("id < 3")
        assert_frame_equal(
            find_periods(few, period_range=(0.45, 0.75), client=client), undisturbed[:3]
        )
    assert_frame_equal(pd.read_parquet(output), undisturbed, check_exact=True)
