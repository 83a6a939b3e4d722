import functools
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="session")
def scan(cuwhy_run, torch_python):
    """scan("program.py", arguments...) -> Run, made once for all tests."""

    @functools.cache
    def run(program, *arguments, options=(), mode="scan"):
        command = (torch_python("libraries"), PROGRAMS / program, *arguments)
        return cuwhy_run(*command, options=options, env=OFFLINE, mode=mode, timeout=900)

    return run
