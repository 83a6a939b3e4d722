import json
import re

import pytest

SHOW_OPTIONS = ("sh", "-c", 'cat "$CUWHY_SESSION/options.json"')


def test_options_reach_the_program_and_the_report(cuwhy_run):
    options = "--ops host --checks memory --gpus=3 --gpu-memory 1.5GiB --gpu-arch 12.0 --step-limit 7"
    run = cuwhy_run(*SHOW_OPTIONS, options=options.split())
    expected = {"ops": "host", "gpus": 3, "gpu_memory": 3 << 29, "gpu_arch": 120, "step_limit": 7}
    assert json.loads(run.stdout).items() >= {**expected, "gpus_follow_launcher": False}.items()
    assert run.report["options"] == {
        **expected,
        "gpu_memory": str(3 << 29),
        "gpu_arch": "12.0",
        "step_limit": "7",
    }


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("16G", 16 << 30),
        ("16 gb", 16 << 30),
        ("512GiB", 512 << 30),
        ("300MiB", 300 << 20),
        ("1048576", 1 << 20),
    ],
)
def test_sizes_as_people_write_them(cuwhy_run, text, size):
    assert json.loads(cuwhy_run(*SHOW_OPTIONS, options=["--gpu-memory", text]).stdout)["gpu_memory"] == size


@pytest.mark.parametrize(
    ("option", "value", "reason"),
    [
        ("--ops", "fast", "auto, kernels and host"),
        ("--checks", "races", "no check `races`"),
        ("--checks", "memory,,init", "no check ``"),
        ("--gpus", "0", "from 1 to"),
        ("--gpus", "2x", "from 1 to"),
        ("--gpu-memory", "513GiB", "512 GiB"),
        ("--gpu-memory", "inf", "512 GiB"),
        ("--gpu-memory", "nan", "not a size"),
        ("--gpu-memory", "16", "with its unit"),
        ("--gpu-memory", "1,5G", "not a size"),
        ("--gpu-arch", "86", "such as 8.6"),
        ("--step-limit", "99999999999999999999", "whole number"),
        ("--report", "report.txt", ".json, .md or .html"),
        ("--report", "missing/report.json", "No such file or directory"),
        ("--shared-folder", "/dev/null/records", "cannot write in"),
        ("--colour", "--", "--colour"),
    ],
)
def test_a_bad_option_is_refused_before_the_program_starts(cuwhy, tmp_path, option, value, reason):
    result = cuwhy("run", option, value, "touch", "started")
    assert result.returncode == 125
    assert reason in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_refused_run_leaves_other_files_as_they_were(cuwhy, tmp_path):
    (tmp_path / "old.json").write_text("kept")
    assert (
        cuwhy("run", "--report", "old.json", "--report", "new.md", "--report", "x.pdf", "true").returncode
        == 125
    )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.json": "kept"}


def test_a_report_that_cannot_be_written_in_the_end_fails_the_run(cuwhy, tmp_path):
    (tmp_path / "out").mkdir()
    result = cuwhy("run", "--report", "out/report.json", "--report", "report.md", "rmdir", "out")
    assert result.returncode == 125
    assert "cannot write the report `out/report.json`" in result.stderr
    assert (tmp_path / "report.md").exists()


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_words_after_the_command_are_the_programs_own(cuwhy, separator):
    words = ["--gpus", "", "--", "explain", "--help", "[a,b]"]
    assert cuwhy("run", "--gpus", "2", *separator, "printf", "%s\n", *words).stdout.splitlines() == words


def test_usage(cuwhy):
    assert re.fullmatch(r"cuwhy \d+\.\d+\.\d+\n", cuwhy("--version").stdout)
    assert "explain" in cuwhy("--help").stdout
    assert [cuwhy(*words).returncode for words in ([], ["fly"], ["run"], ["run", "--"])] == [2, 2, 125, 125]
