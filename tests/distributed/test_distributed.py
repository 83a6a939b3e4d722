import re
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
TORCHRUN = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture
def on_two_gpus(cuwhy_run, torch_python):
    return lambda name, *words: cuwhy_run(torch_python(name), *words, options=["--gpus", "2"], env=LOOPBACK)


def agreements(run):
    run.assert_clean()
    return Counter(re.findall(r"(\w+) agrees?$", run.stdout, re.MULTILINE))


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


@pytest.mark.parametrize("environment", ["torch-release", "torch-2.10"])
def test_torchrun_gives_the_cpus_results(cuwhy_run, torch_python, environment):
    run = cuwhy_run(
        torch_python(environment),
        *TORCHRUN,
        PROGRAMS / "strategies.py",
        options=["--checks", "all"],
        env=LOOPBACK,
    )
    assert run.report["options"]["gpus"] == 2
    assert agreements(run) == {"collectives": 2, "DDP": 2, "FSDP1": 2, "FSDP2": 2}


@pytest.mark.parametrize("environment", ["torch-release", slow("torch-2.10")])
def test_nccls_rules_hold(on_two_gpus, environment):
    program = PROGRAMS / "nccl_rules.py"
    run = on_two_gpus(environment, *TORCHRUN, program)
    assert run.report["program"]["exit_status"] == 0, run.stderr
    assert {each["location"]["line"]: (each["code"], each["severity"]) for each in run.findings} == {
        line_of(program, "# strided"): ("bad-argument", "note"),
        line_of(program, "# int16"): ("bad-argument", "note"),
        line_of(program, "# bitwise"): ("bad-argument", "note"),
        line_of(program, "# no_wait"): ("stream-race", "error"),
        line_of(program, "# shared_gpu"): ("bad-argument", "error"),
    }
    twin = on_two_gpus(environment, *TORCHRUN, program, "fixed")
    twin.assert_clean()
    assert twin.findings == []


@pytest.mark.parametrize("environment", ["torch-release", slow("torch-2.10"), "torch-1.10"])
def test_spawn_and_data_parallel_give_the_cpus_results(on_two_gpus, environment):
    run = on_two_gpus(environment, PROGRAMS / "spawned.py", "none")
    assert agreements(run) == {"DDP": 2, "DataParallel": 1}


@pytest.mark.parametrize("environment", ["torch-release", slow("torch-2.10")])
def test_lightning_gives_the_cpus_results(on_two_gpus, environment):
    assert agreements(on_two_gpus(environment, PROGRAMS / "lightning_ddp.py")) == {"Lightning": 2}


@pytest.mark.parametrize(
    ("environment", "fault", "status", "line"),
    [
        slow("torch-release", "label", 66, "F.cross_entropy("),
        ("torch-release", "exception", 1, "raise KeyError"),
        slow("torch-release", "exit", 1, None),
        slow("torch-2.10", "label", 66, "F.cross_entropy("),
    ],
)
def test_the_rank_that_failed_first_is_named(on_two_gpus, environment, fault, status, line):
    program = PROGRAMS / "spawned.py"
    run = on_two_gpus(environment, program, fault)
    failure = run.report["failure"]
    assert (run.status, failure["rank"], failure["disconnected_ranks"]) == (status, 1, [0]), run.stderr
    assert failure.get("location", {}).get("line") == (line and line_of(program, line))
    assert [finding["rank"] for finding in run.findings] == ([1] if fault == "label" else [])


@pytest.mark.parametrize("environment", ["torch-1.10", slow("torch-release")])
def test_a_barrier_in_the_cleanup_after_a_fault_does_not_hang(on_two_gpus, environment):
    run = on_two_gpus(environment, PROGRAMS / "spawned.py", "cleanup")
    assert (run.status, run.first["rank"], run.report["failure"]["rank"]) == (66, 1, 1)


def test_torchrun_on_two_hosts_gives_one_report(cuwhy_run, torch_python, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]

    def host(number):
        command = [
            torch_python("torch-release"),
            *launcher,
            f"--node-rank={number}",
            PROGRAMS / "bad_index.py",
        ]
        return cuwhy_run(*command, options=["--shared-folder", tmp_path], env=LOOPBACK)

    with ThreadPoolExecutor() as pool:
        for run in pool.map(host, (0, 1)):
            assert (run.status, [finding["rank"] for finding in run.findings]) == (66, [1]), run.stderr
            assert (run.report["failure"]["rank"], run.report["failure"]["disconnected_ranks"]) == (1, [0])


def test_pytest_names_each_faulting_test_and_goes_on(on_two_gpus):
    words = [
        "-m",
        "pytest",
        "--noconftest",
        "-c",
        "/dev/null",
        "-p",
        "no:cacheprovider",
        "--rootdir",
        PROGRAMS,
    ]
    run = on_two_gpus("torch-release", *words, PROGRAMS / "suite.py")
    assert run.status == 66
    assert "3 failed, 2 passed" in run.stdout
    assert [(finding["test"], finding["severity"]) for finding in run.findings] == [
        ("suite.py::test_bad_index", "error"),
        ("suite.py::test_fault_that_nothing_waits_for", "error"),
        ("suite.py::test_too_large", "error"),
        ("suite.py::test_handled_refusal", "note"),
    ]
