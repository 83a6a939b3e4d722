"""`--report` replaces only cuwhy's own reports, and leaves no stale or partial one."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BUNDLE = next((HERE.parent / "bundles/samples").glob("kernel*.cuwhy"))
SUFFIXES = ["json", "md", "html"]
CRASH = "RuntimeError: CUDA error: an illegal memory access was encountered\n"
LABELS = json.dumps(
    {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 2, 2]}],
    }
)
# Each with its status for a refusal.
COMMANDS = {
    "run": (["touch", "started"], 125),
    "record": (["touch", "started"], 125),
    "replay": ([BUNDLE], 125),
    "triage": (["/dev/null"], 2),
    "doctor": (["/bin/true"], 2),
    "data": (["--classes", "2", "labels.json"], 2),
}


@pytest.fixture(autouse=True)
def labels(tmp_path):
    (tmp_path / "labels.json").write_text(LABELS)


@pytest.fixture
def earlier(tmp_path):
    """earlier("r.md") -> that file, with a report by version 0.1.0."""

    def copy(name):
        path = tmp_path / name
        return Path(shutil.copyfile(HERE / "samples" / f"report_0.1.0{path.suffix}", path))

    return copy


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_only_a_report_is_replaced(cuwhy, earlier, tmp_path, command, suffix):
    words, status = COMMANDS[command]
    path = tmp_path / f"mine.{suffix}"
    path.write_text(LABELS)
    refused = cuwhy(command, "--report", path.name, *words)
    assert (refused.returncode, path.read_text()) == (status, LABELS)
    assert refused.stderr.count("\n") == 1 and "not a cuwhy report" in refused.stderr
    assert not (tmp_path / "started").exists()

    old = earlier(path.name).read_text()
    for _ in ("over the released version's", "over its own"):
        assert "cannot write" not in cuwhy(command, "--report", path.name, *words).stderr
        assert path.read_text() not in (old, "")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_file_is_spared_under_another_name(cuwhy, tmp_path, link):
    link(tmp_path / "labels.json", tmp_path / "r.md")
    assert cuwhy("run", "--report", "r.md", "true").returncode == 125
    assert (tmp_path / "labels.json").read_text() == (tmp_path / "r.md").read_text() == LABELS


def test_a_link_to_a_report_stays_a_link(cuwhy, earlier, read_report, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/latest.json").symlink_to("../r.json")
    earlier("r.json")
    assert cuwhy("run", "--report", "out/latest.json", "true").returncode == 0
    assert (tmp_path / "out/latest.json").is_symlink()
    assert read_report(tmp_path / "r.json")["program"]["command"] == ["true"]


@pytest.mark.parametrize("name", ["r.md", "r.html", "r.json"])
def test_a_report_with_someones_notes_is_theirs(cuwhy, earlier, name):
    path = earlier(name)
    text = path.read_text() + "\nIt happens only on Mondays.\n"
    path.write_text(text)
    assert (cuwhy("run", "--report", name, "true").returncode, path.read_text()) == (125, text)


@pytest.mark.parametrize(
    "line",
    [
        "triage r.md --report r.md",
        "triage link.md --report ./r.md",
        "triage --report r.md < r.md",
        "triage r.md --report r.md --no-such-option",
        "data --classes 2 . --report r.json",
        "data --classes 2 --report r.json r.json",
        "replay --report r.json r.json",
        "run --report r.json --suppress r.json true",
        "run --report r.json cat r.json",
        "record --report r.json true --baseline=r.json",
    ],
)
def test_an_earlier_report_that_is_an_input_stays(cuwhy_path, earlier, tmp_path, line):
    before = {path: path.read_text() for path in map(earlier, ("r.md", "r.json"))}
    (tmp_path / "link.md").symlink_to("r.md")
    result = subprocess.run(["sh", "-c", f'"$0" {line}', cuwhy_path], cwd=tmp_path, capture_output=True)
    assert result.returncode in (2, 125)
    assert b"input" in result.stderr or b"--no-such-option" in result.stderr
    assert {path: path.read_text() for path in before} == before


@pytest.mark.parametrize("name", ["r.html", "r.md", ".reports/r.json"])
def test_a_report_that_data_passes_over_may_lie_among_the_labels(cuwhy, earlier, tmp_path, name):
    (tmp_path / ".reports").mkdir()
    old = earlier(name).read_text()
    assert cuwhy("data", "--classes", "2", ".", "--report", name).returncode == 0
    assert (tmp_path / name).read_text() != old


def test_what_the_program_wrote_there_meanwhile_stays(cuwhy, tmp_path):
    result = cuwhy("run", "--report", "r.json", "--report", "r.md", "sh", "-c", "echo 0.97 > r.json")
    assert (result.returncode, (tmp_path / "r.json").read_text()) == (125, "0.97\n")
    assert "not a cuwhy report" in result.stderr
    assert (tmp_path / "r.md").exists()


def test_runs_that_share_a_path_neither_refuse_nor_mix(cuwhy_path, read_report, tmp_path):
    """As the tasks of one `srun` do. Their reports differ in length."""
    script = 'for turn in $(seq 60); do "$0" run --report r.json true "$1" || exit; done'
    runs = [
        subprocess.Popen(
            ["sh", "-c", script, cuwhy_path, "x" * 100 * task],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            text=True,
        )
        for task in range(6)
    ]
    assert ["cannot write" in run.communicate()[1] for run in runs] == [False] * 6
    assert read_report(tmp_path / "r.json")["program"]["command"][0] == "true"


def test_an_empty_file_is_filled_for_whoever_holds_it(cuwhy, tmp_path):
    with tempfile.NamedTemporaryFile(suffix=".json", dir=tmp_path) as file:
        assert cuwhy("run", "--report", file.name, "true").returncode == 0
        assert json.load(file)["program"]["command"] == ["true"]


def test_standard_output_takes_a_report_after_the_programs_own(cuwhy, cuwhy_path, tmp_path):
    (tmp_path / "out.md").symlink_to("/dev/stdout")
    words = ["run", "--report", "out.md", "echo", "trained"]
    piped = cuwhy(*words).stdout
    assert piped.startswith("trained\n### cuwhy: ")
    with (tmp_path / "log").open("w") as log:
        subprocess.run([cuwhy_path, *words], cwd=tmp_path, stdout=log, stderr=subprocess.DEVNULL, check=True)
    assert (tmp_path / "log").read_text() == piped


def test_a_named_pipe_and_a_device_take_a_report(cuwhy, tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    (tmp_path / "none.md").symlink_to("/dev/null")
    with subprocess.Popen(
        ["timeout", "60", "cat", "pipe.json"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as reader:
        assert cuwhy("run", "--report", "pipe.json", "--report", "none.md", "true").returncode == 0
        assert json.load(reader.stdout)["schema"] == 1
    assert (tmp_path / "pipe.json").is_fifo() and (tmp_path / "none.md").is_char_device()


@pytest.mark.parametrize("command", ["run", "record"])
def test_no_earlier_report_outlives_a_killed_run(cuwhy_path, earlier, tmp_path, command):
    paths = [earlier(f"r.{suffix}") for suffix in SUFFIXES]
    words = [cuwhy_path, command, *(f"--report={path}" for path in paths), "sh", "-c", "echo up; read line"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        process.kill()
    assert os.listdir(tmp_path) == ["labels.json"]


def test_a_run_that_is_killed_as_it_writes_leaves_no_half(cuwhy_path, tmp_path):
    # The kernel sends SIGXFSZ at the first write past the limit.
    script = 'ulimit -c 0; ulimit -f 1; exec "$0" triage --report r.html'
    result = subprocess.run(
        ["sh", "-c", script, cuwhy_path], cwd=tmp_path, input=CRASH, text=True, capture_output=True
    )
    assert result.returncode == -signal.SIGXFSZ
    assert not (tmp_path / "r.html").exists()


@pytest.mark.parametrize(
    "line",
    [
        "run --gpus 0 --report r.json true",
        "run --gpuz 2 --report=r.json true",
        "run --report r.json",
        "run --report r.json --suppress missing.toml true",
        "run --report r.json --batch missing.cuwhy true",
        "run --report x.pdf --report r.json true",
        "run --report labels.json --report r.json true",
        "record --report r.json --bundle labels.json true",
        "replay --report r.json missing.cuwhy",
        "data --report r.json --classes many labels.json",
        "data --report r.json missing",
        "doctor --report r.json --gpu-arch 86",
        "rnu --report r.json true",
    ],
)
def test_no_earlier_report_outlives_a_refusal(cuwhy, earlier, tmp_path, line):
    earlier("r.json")
    assert cuwhy(*line.split()).returncode in (2, 125)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"labels.json": LABELS}


@pytest.mark.parametrize("line", ["run --report r.json --help", "run --gpus 0 -- true --report r.json"])
def test_a_report_that_was_not_asked_for_stays(cuwhy, earlier, line):
    path = earlier("r.json")
    cuwhy(*line.split())
    assert path.exists()
