"""Signals, threads, forks and absent packages. Each program runs in a process of its own."""

import os
import signal
import subprocess
import sys
import textwrap

PRELUDE = """
import os, threading, numpy as np, septum
module = septum.compile('''
KERNEL(wait_for, INOUT(u32, flags)) {
    FOR_EACH(i, 1) {
        ATOMIC_ADD(&flags[0], 1u);
        while (ATOMIC_LOAD(&flags[1]) == 0u) {}
    }
}''')
flags = np.zeros(2, "u4")
def when_started(action):
    def watch():
        while flags[0] == 0:
            pass
        action()
    threading.Thread(target=watch).start()
POINTS = {"x": [0.0, 0.1, 9.0]}
"""


def python(program, **variables):
    words = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    ran = subprocess.run(
        words, capture_output=True, text=True, check=False, timeout=120, env={**os.environ, **variables}
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_other_threads_run_during_a_launch():
    assert "ended" in python("""
        when_started(lambda: flags.put(1, 1))
        module.wait_for(flags)
        print("ended")
    """)


def test_ctrl_c_interrupts_a_kernel_that_never_ends_and_all_works_afterwards():
    printed = python("""
        engine = septum.Engine("clue")
        when_started(lambda: os.kill(os.getpid(), 2))
        try:
            module.wait_for(flags)
        except KeyboardInterrupt:
            print("interrupted")
        module.wait_for(np.ones(2, "u4"))
        print(engine.run(POINTS, dc=1, rhoc=1.2)["points"]["cluster_id"].tolist())
    """)
    assert printed == "interrupted\n[0, 0, -1]\n"


def test_ctrl_c_stops_the_items_that_have_not_begun():
    printed = python("""
        import time
        when_started(lambda: os.kill(os.getpid(), 2))
        many = septum.compile('''KERNEL(wait_for, INOUT(u32, flags)) { FOR_EACH(i, 1000000) {
            ATOMIC_ADD(&flags[0], 1u);
            while (ATOMIC_LOAD(&flags[1]) == 0u) {}
        } }''', {"threads": 2})
        try:
            many.wait_for(flags, grid=1000000)
        except KeyboardInterrupt:
            flags[1] = 1
        before = -1
        while before != flags[0]:
            before = flags[0]
            time.sleep(0.2)
        print(flags[0])
    """)
    assert 0 < int(printed) < 100_000


def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    printed = python("""
        engine = septum.Engine("clue")
        engine.run(POINTS, dc=1, rhoc=1)
        if os.fork() == 0:
            for call in (lambda: engine.run(POINTS, dc=1, rhoc=1), lambda: septum.Engine("clue"),
                         lambda: module.wait_for(flags)):
                try:
                    call()
                except septum.ForkError as error:
                    print(error)
            raise SystemExit
        print(os.wait()[1], len(engine.run(POINTS, dc=1, rhoc=1)["points"]["cluster_id"]))
    """)
    assert printed.count("spawn") == 3 and printed.endswith("0 3\n")


def test_the_built_in_workflows_need_no_compiler(command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SEPTUM_RTC__CACHE__DIR", str(tmp_path / "cache"))
    command("generate tracker -o hits.npy")
    printed = python("""
        tracks = septum.run("tracker", "hits.npy", field=2)["tracks"]
        print(len(tracks["pt"]) > 0, septum.CLUE(1, 1.2).fit_predict([[0], [0.1], [9]]))
        try:
            module.wait_for(flags)
        except septum.UnavailableError as error:
            print(error)
    """)
    assert printed.startswith("True [ 0  0 -1]") and "compiler" in printed


def test_ctrl_c_ends_the_command_as_it_does_the_native_one():
    words = [sys.executable, "-m", "septum", "run", "clue", "-", "-pdc=1", "-prhoc=1"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        # A full pipe shows that the command is reading.
        child.stdin.write("x\n" + "1\n" * 200_000)
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT
        assert "stopped" in child.stderr.read()
