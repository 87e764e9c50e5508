"""Triga inside a program that exits, is interrupted, forks and pins its threads."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import triga

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
import triga
from small_models import count_down, custom, echo

loop = triga.Session(triga.Model(count_down(), limits={"loop_iterations": 2**40}))
LONG = [np.int32(2**31 - 1)]

def in_background(body):
    threading.Thread(target=body, daemon=True).start()
    time.sleep(0.1)
"""


def output_of(program, prelude=PRELUDE, **environment):
    """Of a program that must end well, and complain of nothing."""
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent.parent)])
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(program)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_python_exits_while_daemon_threads_run():
    program = """
        def slow(x):
            time.sleep(0.001)
            return x

        def repeat(model):
            session = triga.Session(model)
            while True:
                session.run([np.ones(4, "f4")])

        in_background(lambda: loop.run(LONG))
        in_background(lambda: loop.run(LONG))
        in_background(lambda: repeat(echo([4])))
        in_background(lambda: repeat(triga.Model(custom("Slow"), custom_operators={"Slow": slow})))
        print("done")
    """
    assert output_of(program) == ["done"]


def test_ctrl_c_ends_a_run_and_the_wait_for_another_threads():
    program = """
        def interrupt():
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                loop.run(LONG)
            except KeyboardInterrupt:
                print("interrupted")

        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt()
        print(loop.run([np.int32(3)])[0])
        in_background(lambda: loop.run(LONG))
        interrupt()
    """
    assert output_of(program) == ["interrupted", "0", "interrupted"]


def test_a_session_that_cannot_become_free_is_an_error_and_no_deadlock():
    program = """
        def use(session):
            try:
                session.run([np.ones(4, "f4")])
            except triga.InvalidArgumentError as error:
                print("refused" if "in use" in str(error) else error, flush=True)

        def wait(x):
            use(session)
            entered.set()
            threading.Event().wait()

        entered = threading.Event()
        session = triga.Session(triga.Model(custom("Wait"), custom_operators={"Wait": wait}))
        in_background(lambda: use(session))
        entered.wait()
        if os.fork() == 0:
            use(session)
            print(loop.run([np.int32(3)])[0], flush=True)
            os._exit(0)
        os.wait()
    """
    assert output_of(program, PYTHONWARNINGS="ignore") == ["refused", "refused", "0"]


needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


@needs_two_cpus
def test_a_first_session_on_a_pinned_thread_narrows_no_other():
    program = """
        import json
        from small_models import arithmetic

        def threads():
            session = triga.Session(arithmetic(), signature="negate")
            session.resize_input(0, [1000000, 3])
            return json.loads(session.explain("json"))["threads"]

        cpus = os.sched_getaffinity(0)
        os.sched_setaffinity(0, [min(cpus)])
        print(threads())
        os.sched_setaffinity(0, cpus)
        print(threads() > 1)
    """
    assert output_of(program, prelude="import os, triga") == ["1", "True"]


@needs_two_cpus
def test_loading_onednn_leaves_the_caller_unpinned():
    if not any(backend.id == "onednn" and backend.available for backend in triga.backends()):
        pytest.skip("oneDNN is absent")
    program = """
        before = os.sched_getaffinity(0)
        triga.Session(echo([4]), backends="onednn").run([np.ones(4, "f4")])
        print(len(before) > 1 and os.sched_getaffinity(0) == before)
    """
    assert output_of(program, OMP_PROC_BIND="true", OMP_NUM_THREADS="2") == ["True"]
