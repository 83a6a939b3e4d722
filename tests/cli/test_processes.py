"""How `cuwhy run` starts a program, follows it and shares a terminal with it."""

import contextlib
import os
import pty
import select
import shlex
import shutil
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte
import pytest
from entries import exception, finding

PROGRAMS = Path(__file__).parent / "programs"


def test_input_and_output_are_the_programs_own(cuwhy_run):
    run = cuwhy_run("cat", stdin="in and out\n")
    assert (run.status, run.stdout, run.verdict) == (0, "in and out\n", "incomplete")
    assert "never used CUDA" in run.stderr


@pytest.mark.parametrize(
    ("program", "ending"),
    [
        ("train.py", "put `python` before it"),
        ("./train.py", "put `python` before it"),
        ("my script.py", "put `python` before it"),
        ("solver", "put `./` before it"),
        ("python train.py --lr=1", "or use `sh -c`"),
        ("CUDA_VISIBLE_DEVICES=0", "set variables before `cuwhy`"),
        ("runs/lr=1/absent.py", "No such file or directory"),
    ],
)
def test_a_slip_in_the_command_gets_a_hint(cuwhy_run, tmp_path, program, ending):
    for name in ("train.py", "my script.py", "solver"):
        (tmp_path / name).touch()
    assert cuwhy_run(program, cwd=tmp_path).stderr.rstrip().endswith(ending)


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (["no-such-program"], 127, "cannot run `no-such-program`"),
        (["/dev/null"], 126, "Permission denied"),
        (["sh", "-c", "exit 7"], 7, "status 7"),
        (["sh", "-c", "kill -KILL $$"], 137, "killed by signal 9"),
    ],
)
def test_exit_statuses_are_a_shells(cuwhy_run, command, status, said):
    run = cuwhy_run(*command)
    assert (run.status, run.verdict) == (status, "incomplete")
    assert said in run.stderr


def test_the_users_variables_are_kept_and_the_session_is_removed(cuwhy_run, tmp_path):
    theirs = {"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/their/lib", "PYTHONPATH": "/their/python"}
    script = 'stat -c %a "$CUWHY_SESSION"; printenv ' + " ".join(theirs)
    mode, *values = cuwhy_run("sh", "-c", script, env={**theirs, "TMPDIR": tmp_path}).stdout.splitlines()
    assert mode == "700"
    assert [value.split(":")[-1] for value in values] == list(theirs.values())
    assert all("lib/cuwhy/" in value for value in values)
    assert not list(tmp_path.iterdir())


def test_cuwhy_may_be_installed_below_a_path_with_spaces(cuwhy_path, tmp_path):
    prefix = tmp_path / "my tools: new"
    shutil.copytree(cuwhy_path.parent.parent / "lib/cuwhy", prefix / "lib/cuwhy", symlinks=True)
    (prefix / "bin").mkdir()
    command = [shutil.copy(cuwhy_path, prefix / "bin"), "run", "cat", "/proc/self/maps"]
    result = subprocess.run(
        command, env={**os.environ, "TMPDIR": str(prefix)}, capture_output=True, text=True
    )
    assert f"{prefix}/lib/cuwhy/preload/" in result.stdout
    assert "ld.so" not in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_passes_through_and_leaves_a_report(cuwhy_path, read_report, recorder, tmp_path, number):
    script = f"{shlex.join(recorder([finding()]))}; echo ready; exec sleep 60"
    command = ["env", "--default-signal", cuwhy_path, "run", "--report", "report.json", "sh", "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(timeout=30) == 66
    program = read_report(tmp_path / "report.json")["program"]
    assert (program["exit_status"], program["interrupted"]) == (128 + number, True)


def test_a_child_that_outlives_the_command_is_followed(cuwhy_run, recorder):
    run = cuwhy_run("sh", "-c", f"(sleep 0.2; {shlex.join(recorder([finding()]))}) &")
    assert (run.status, run.report["program"]["exit_status"]) == (66, 0)


def test_a_lost_entry_never_reads_as_clean(cuwhy_run, recorder):
    run = cuwhy_run("sh", "-c", f'{shlex.join(recorder([finding()]))}; rm "$CUWHY_SESSION"/journals/*.jsonl')
    assert (run.status, run.verdict) == (125, "incomplete")


def test_a_daemon_is_named_and_not_waited_for(cuwhy_run):
    run = cuwhy_run("sh", "-c", "sleep 100 >/dev/null 2>&1 & echo $!", timeout=50)
    os.kill(int(run.stdout), signal.SIGKILL)
    assert [each["name"] for each in run.report["unchecked"]] == ["background processes"]


def test_hosts_that_share_a_folder_get_one_report(cuwhy_path, cuwhy_run, read_report, recorder, tmp_path):
    def start(host, entries):
        script = (
            f"echo ready; read line; {shlex.join(recorder({'host': host, 'entries': entries}, status=1))}"
        )
        options = ["--shared-folder", "shared", "--report", f"{host}.json"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([cuwhy_path, "run", *options, "sh", "-c", script], cwd=tmp_path, **pipes)
        process.stdout.readline()
        return process

    hosts = [
        start("a", [{"rank": 0}, exception("closed", "connection")]),
        start("b", [{"rank": 1}, finding()]),
    ]
    for process in hosts:
        process.stdin.close()
    assert [process.wait(timeout=50) for process in hosts] == [66, 66]
    for host in "ab":
        failure = read_report(tmp_path / f"{host}.json")["failure"]
        assert (failure["host"], failure["rank"], failure["disconnected_ranks"]) == ("b", 1, [0])
    # The next job in that folder does not inherit the finding.
    cuwhy_run(*recorder([]), options=["--shared-folder", tmp_path / "shared"]).assert_clean()


class Terminal:
    """Runs a command on a pseudo-terminal, and shows what a person would see."""

    def __init__(self, command, **variables):
        self.screen = pyte.Screen(100, 12)
        self.stream = pyte.ByteStream(self.screen)
        self.keyboard, side = pty.openpty()
        termios.tcsetwinsize(side, (12, 100))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "env", "--default-signal", *command],
            **dict.fromkeys(("stdin", "stdout", "stderr"), side),
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables},
        )
        os.close(side)

    @property
    def rows(self):
        return [row.rstrip() for row in self.screen.display]

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in "\n".join(self.rows):
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self.keyboard], [], [], left)[0]:
                os.close(self.keyboard)  # The hang-up ends the command.
                pytest.fail("\n".join([f"{text!r} never came:", *self.rows]))
            self.stream.feed(os.read(self.keyboard, 4096))

    def finish(self):
        with contextlib.suppress(OSError):
            self.wait_for("\0")
        os.close(self.keyboard)
        return self.process.wait(timeout=60)


@pytest.mark.parametrize(("no_color", "colour"), [("", "red"), ("1", "default")])
def test_colour_on_a_terminal(cuwhy_path, recorder, no_color, colour):
    terminal = Terminal([cuwhy_path, "run", *recorder([finding()])], NO_COLOR=no_color)
    assert terminal.finish() == 66
    row = terminal.rows.index("error[out-of-bounds]: a case of out-of-bounds")
    assert terminal.screen.buffer[row][0].fg == colour


def test_a_long_run_shows_a_status_line_beside_the_programs_output(cuwhy_path, recorder):
    record = shlex.join(recorder({"launches": 7, "entries": []}))
    script = f"{record}; stty -echo; seq 20; printf half; read line; echo ' a line'; seq 3"
    terminal = Terminal([cuwhy_path, "run", "sh", "-c", script])
    terminal.wait_for("7 kernel launches")
    assert terminal.rows[-3:-1] == ["20", "half"]
    os.write(terminal.keyboard, b"\n")
    assert terminal.finish() == 0
    *output, closing = filter(None, terminal.rows)
    assert output[-6:] == ["19", "20", "half a line", "1", "2", "3"]
    assert closing.startswith("cuwhy: clean")
    assert terminal.screen.margins in (None, (0, 11))


def test_ctrl_z_gives_the_terminal_back_and_fg_goes_on(cuwhy_path):
    terminal = Terminal(["bash", "--norc", "-i"], HISTFILE="/dev/null", CUWHY=str(cuwhy_path))
    os.write(terminal.keyboard, b'"$CUWHY" run sh -c "read line; exit 5"\n')
    terminal.wait_for("cuwhy: running")
    os.write(terminal.keyboard, b"\x1a")
    terminal.wait_for("Stopped")
    assert terminal.screen.margins in (None, (0, 11))
    os.write(terminal.keyboard, b"fg; exit\n")
    terminal.wait_for("cuwhy: running")
    os.write(terminal.keyboard, b"\n")
    assert terminal.finish() == 5


def test_the_shell_takes_over_only_when_the_program_has_stopped(cuwhy_path):
    command = shlex.join([str(cuwhy_path), "run", sys.executable, "-IS", str(PROGRAMS / "suspends.py")])
    terminal = Terminal(["bash", "--norc", "-i"], HISTFILE="/dev/null", JOB=command)
    os.write(terminal.keyboard, b'eval "$JOB"\n')
    terminal.wait_for("ready")
    os.write(terminal.keyboard, b"\x1a")
    terminal.wait_for("Stopped")
    assert "tidied" in "".join(terminal.rows).partition("Stopped")[0]
    os.write(terminal.keyboard, b"fg; exit\n")
    assert terminal.finish() == 5


def test_a_scheduler_suspends_and_continues_the_program_through_cuwhy(cuwhy_path):
    command = ["env", "--default-signal", cuwhy_path, "run", sys.executable, "-IS", PROGRAMS / "suspends.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        process.send_signal(signal.SIGCONT)
        assert process.wait(timeout=30) == 5


def test_ctrl_c_reaches_the_program_once(cuwhy_path):
    terminal = Terminal([cuwhy_path, "run", sys.executable, "-IS", PROGRAMS / "interrupts.py"])
    terminal.wait_for("ready")
    os.write(terminal.keyboard, b"\x03")
    assert terminal.finish() == 1
    assert any("was interrupted" in row for row in terminal.rows)
