"""A scanned job changes no file, and reaches no other process through the network."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

CHANGES = """
set -e
echo more >> log; echo new > made; rm old; mv folder/inner folder/moved; chmod 600 folder/moved
echo new > "$1"; echo new > "$2"
test ! -e old; cat log made folder/moved "$1" "$2"
"""


def contents_of(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("user", [None, "nobody"] if os.geteuid() == 0 else [None])
def test_the_job_reads_what_it_wrote_and_nothing_stays(cuwhy_path, user):
    with tempfile.TemporaryDirectory() as top:
        folder, installed = Path(top, "a job, with: odd name"), Path(top, "installed")
        for part in ("bin", "lib"):
            shutil.copytree(cuwhy_path.parent.parent / part, installed / part)
        (folder / "folder").mkdir(parents=True)
        for name in ("log", "old", "folder/inner"):
            (folder / name).write_text(f"{name}\n")
        for path in [Path(top), folder, *folder.rglob("*")] if user else []:
            shutil.chown(path, user, "nogroup")
        before, elsewhere = (
            contents_of(folder),
            [Path(place, Path(top).name + ".new") for place in ("/dev/shm", "/var/tmp")],
        )
        command = [installed / "bin/cuwhy", "scan", "sh", "-c", CHANGES, "sh", *elsewhere]
        run = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, user=user, group=user and "nogroup"
        )
        assert run.stdout.split() == ["log", "more", "new", "folder/inner", "new", "new"], run.stderr
        assert (contents_of(folder), [path.exists() for path in elsewhere]) == (before, [False, False])


@pytest.mark.parametrize(("options", "reaches"), [([], False), (["--network"], True)])
def test_a_server_of_this_machine_is_reached_only_on_request(cuwhy_run, options, reaches):
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempt = f"import socket; print(socket.socket().connect_ex({server.getsockname()!r}) == 0)"
        assert cuwhy_run(sys.executable, "-c", attempt, options=options, mode="scan").stdout == f"{reaches}\n"


def test_without_namespaces_it_refuses_to_start(cuwhy_path, tmp_path):
    # In a user namespace that maps nobody, no other can be made.
    run = subprocess.run(
        ["unshare", "--user", cuwhy_path, "scan", "touch", tmp_path / "made"], capture_output=True, text=True
    )
    assert (run.returncode, list(tmp_path.iterdir())) == (125, [])
    assert "your files could not be kept safe" in run.stderr
