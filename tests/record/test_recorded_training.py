"""A PyTorch job dies on the test bed: the recording names the launch, and the batch leads to the file."""

import signal
import struct
from pathlib import Path

import pytest
from bundle_format import pack, unpack

PROGRAMS = Path(__file__).parent / "programs"
SAMPLE = Path(__file__).parent / "samples/batch_version_1.cuwhy"
MACHINE = ["--gpu-arch", "8.6", "--gpu-memory", "5GiB"]


def write_labels(folder, bad):
    header = "{'descr': '<i8', 'fortran_order': False, 'shape': (), }".ljust(117) + "\n"
    for number in range(24):
        label = bad if number == 13 else number % 2
        (folder / f"{number}.npy").write_bytes(
            b"\x93NUMPY\1\0\x76\0" + header.encode() + struct.pack("<q", label)
        )
    return folder


@pytest.fixture
def training(torch_python, tmp_path):
    def command(case, *more, bad=7, environment="torch-2.10"):
        return [torch_python(environment), PROGRAMS / "training.py", write_labels(tmp_path, bad), case, *more]

    return command


def assert_names_the_file(finding, value, confidence):
    (cause,) = finding["causes"][:1]
    (evidence,) = cause["evidence"]
    assert (cause["confidence"], evidence["value"], evidence["sample"]) == (confidence, str(value), "13")
    assert [Path(file).name for file in evidence["files"]] == ["13.npy"]


def feed(cuwhy_run, finding, command):
    return cuwhy_run(*command, options=["--batch", finding["bundle"]["path"]])


def test_bare_the_program_blames_an_innocent_line(cuwhy_run, training, marked, place):
    run = cuwhy_run(*training("plain"), options=["--like-hardware"])
    assert (run.status, run.findings) == (1, [])
    assert "device-side assert triggered" in run.report["failure"]["message"]
    assert place(run.report["failure"]) == marked("training.py", "innocent")


@pytest.mark.parametrize(
    ("case", "environment"),
    [
        ("abort", "torch-2.10"),
        pytest.param("workers", "torch-2.10", marks=pytest.mark.slow),
        pytest.param("plain", "torch-1.10", marks=pytest.mark.slow),
    ],
)
def test_a_bad_label_is_named_at_once_and_again_from_the_batch(
    recorded, cuwhy_run, training, marked, place, case, environment
):
    command = training(case, environment=environment)
    run = recorded(*command, machine=MACHINE)
    assert (run.status, len(run.findings), run.report["unchecked"]) == (66, 1, []), run.stderr
    assert "nll_loss_forward" in run.first["kernel"]
    assert (run.first["operator"], place(run.first)) == (
        "aten::cross_entropy_loss",
        marked("training.py", "loss"),
    )
    assert [cause["evidence"][0]["tensor"] for cause in run.first["causes"]] == ["batch['label']"]
    assert_names_the_file(run.first, 7, "proved")

    fed = feed(cuwhy_run, run.first, command)
    assert_names_the_file(fed.first, 7, "proved")
    # The tensors, four generators and the GPU are those of the step that failed.
    assert fed.stdout.splitlines() == run.stdout.splitlines()[3:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "cause"), [("embedding", "index-out-of-range"), ("binary", "value-out-of-domain")]
)
def test_ids_and_binary_targets_are_tested_too(recorded, training, marked, place, case, cause):
    finding = recorded(*training(case)).first
    assert (finding["causes"][0]["id"], place(finding)) == (cause, marked("training.py", case))
    assert_names_the_file(finding, 7, "proved")


def test_each_kept_batch_comes_back_with_its_own_parts_and_generators(
    recorded, cuwhy_run, torch_python, tmp_path
):
    command = [torch_python("torch-release"), PROGRAMS / "changing_batches.py"]
    run = recorded(*command)
    seen = run.stdout.splitlines()
    manifest, data = unpack(run.first["bundle"]["path"])
    # The failing one comes first, and would end the run.
    manifest["batches"].reverse()
    (tmp_path / "made.cuwhy").write_bytes(pack(manifest, data))
    fed = cuwhy_run(*command, options=["--batch", tmp_path / "made.cuwhy"]).stdout.splitlines()
    assert (len(seen), fed) == (4, seen)


def test_correct_labels_leave_nothing(recorded, training, tmp_path):
    run = recorded(*training("plain", bad=1), options=["--report", "report.md"], cwd=tmp_path)
    run.assert_clean()
    assert (run.findings, run.report["unchecked"]) == ([], [])
    assert not (tmp_path / "cuwhy-bundles").exists()
    assert "By `cuwhy record`" in (tmp_path / "report.md").read_text()


def test_no_secret_reaches_the_suggested_commands(recorded, training):
    run = recorded(*training("plain", "--hf_token", "made-up"))
    purpose, command = next(text for text in run.first["help"] if "--batch" in text).splitlines()
    assert "fill in each REDACTED" in purpose and command.endswith(" plain --hf_token REDACTED")
    assert "made-up" not in run.stderr + str(run.report)


@pytest.mark.slow
def test_an_extension_is_named_and_its_batch_and_capture_explain_it(
    recorded, replayed, cuwhy_run, training, nvcc, root, marked, place
):
    library = nvcc(root / "tests/pytorch/programs/gather_rows.cu", "-shared", "-Xcompiler", "-fPIC")
    command = training("extension", library, bad=1 << 26)
    fault, capture = recorded(*command, options=["--capture", "gather_rows", "--from-step", "3"]).findings
    assert fault["kernel"].startswith("gather_rows(")
    assert place(fault) == place(capture) == marked("training.py", "extension")
    assert_names_the_file(feed(cuwhy_run, fault, command).first, 1 << 26, "likely")
    # The bounds are the tensor's, and not those of the allocator's segment.
    (finding,) = replayed(capture)["findings"]
    assert (finding["code"], finding["access"]["allocation_size"]) == ("out-of-bounds", "48")


@pytest.mark.slow
def test_after_sigkill_the_batch_is_loaded_again_by_its_numbers(recorded, cuwhy_run, training, marked, place):
    run = recorded(*training("kill"))
    assert (run.status, run.first["severity"]) == (128 + signal.SIGKILL, "note")
    assert place(run.first) == marked("training.py", "loss")
    assert any("larger tensors were not saved" in note for note in run.first["notes"])
    fed = feed(cuwhy_run, run.first, training("kill"))
    assert (fed.stdout[:16], len(fed.stdout.splitlines())) == ("[12, 13, 14, 15]", 1)
    assert_names_the_file(fed.first, 7, "proved")


@pytest.mark.slow
def test_a_disk_that_fills_loses_nothing_recorded(recorded, training, marked, place):
    run = recorded(*training("full_disk"))
    assert place(run.first) == marked("training.py", "loss")
    assert "step 4 had loaded samples 12, 13, 14, 15 of `Labelled`" in run.first["notes"]
    assert run.first["causes"][0]["evidence"][0]["sample"] == "13"


@pytest.mark.slow
def test_under_torchrun_one_report_names_the_rank(recorded, training):
    python, *program = training("plain")
    launcher = [
        python,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    run = recorded(*launcher, *program)
    assert [finding["rank"] for finding in run.findings] == [1], run.stderr
    assert (run.report["failure"]["rank"], run.report["coverage"]["processes"]) == (1, 2)
    assert_names_the_file(run.first, 7, "proved")


def test_a_stored_batch_feeds_a_release_wheel_without_its_files(cuwhy_run, training):
    run = cuwhy_run(*training("plain", bad=1, environment="torch-release"), options=["--batch", SAMPLE])
    (evidence,) = run.first["causes"][0]["evidence"]
    assert (evidence["value"], evidence["sample"], evidence.get("files")) == ("7", "13", None)
    assert (run.report["options"]["gpu_arch"], run.report["options"]["multiprocessors"]) == ("8.6", 82)


def test_a_batch_that_is_never_fed_is_not_clean(cuwhy_run):
    run = cuwhy_run("true", options=["--batch", SAMPLE, "--gpu-arch", "7.5"])
    assert (run.status, run.report["unchecked"][0]["name"]) == (125, "--batch")
    assert run.report["options"]["gpu_arch"] == "7.5"


@pytest.mark.slow
def test_a_malformed_batch_is_reported_and_the_program_goes_on(cuwhy_run, training, tmp_path):
    manifest, data = unpack(SAMPLE)
    manifest["batches"][0]["tensors"][0]["shape"] = [1 << 40]
    (tmp_path / "made.cuwhy").write_bytes(pack(manifest, data))
    run = cuwhy_run(*training("plain", bad=1), options=["--batch", tmp_path / "made.cuwhy"])
    assert (run.status, run.findings, run.report["program"]["exit_status"]) == (125, [], 0)
    assert "could not be fed" in run.report["unchecked"][0]["reason"]


@pytest.mark.parametrize(
    ("case", "message", "operator"),
    [
        ("library_call", "the library call `cublasSgemm_v2` during operator `aten::mm`", "aten::mm"),
        pytest.param(
            "second_stream", "`index_select` was given", "aten::index_select", marks=pytest.mark.slow
        ),
        pytest.param(
            "backward", "`embedding_backward` was given", "aten::embedding_backward", marks=pytest.mark.slow
        ),
    ],
)
def test_the_operator_and_its_line_are_named(recorded, torch_python, marked, place, case, message, operator):
    command = [torch_python("torch-2.10"), PROGRAMS / "operators.py", case]
    finding = recorded(*command).first
    assert finding["message"].startswith(message)
    assert (finding["operator"], place(finding)) == (operator, marked("operators.py", case))
    forward = [place(each) for each in finding["related"] if each["role"] == "forward"]
    assert forward == ([marked("operators.py", "forward")] if case == "backward" else [])
    recorded(*command, "fixed").assert_clean()


@pytest.mark.slow
@pytest.mark.parametrize("environment", ["torch-2.10", "torch-1.10"])
def test_the_allocator_graphs_and_compilers_work_as_they_did(recorded, torch_python, environment):
    run = recorded(torch_python(environment), PROGRAMS / "operators.py", "left_as_it_is")
    run.assert_clean()
    assert run.report["unchecked"] == []


@pytest.mark.slow
def test_a_captured_operator_comes_with_a_script_that_repeats_it(recorded, cuwhy_run, torch_python):
    python = torch_python("torch-2.10")
    command = [python, PROGRAMS / "operators.py", "convolution"]
    run = recorded(*command, options=["--capture", "aten::convolution"])
    run.assert_clean()
    script = Path(run.first["bundle"]["path"]).with_suffix(".py")
    repeated = cuwhy_run(python, script)
    repeated.assert_clean()
    assert repeated.stdout == "as-it-was: ran\nwithout-benchmark: ran\nwithout-cudnn: ran\n"

    # The same capture has the same name, and the user may have edited its script.
    edited = script.read_text() + "# Mine.\n"
    script.write_text(edited)
    same = recorded(*command, options=["--capture", "aten::convolution", "--bundle", script.parent])
    assert (same.first["bundle"]["path"], script.read_text()) == (run.first["bundle"]["path"], edited)

    # Captured again, the script's call is the program's, down to strides and offsets.
    again = recorded(python, script, "as-it-was", options=["--capture", "aten::convolution"])
    (first, first_data), (second, second_data) = (
        unpack(each.first["bundle"]["path"]) for each in (run, again)
    )
    assert (first["operator"], first_data) == (second["operator"], second_data)
    assert first["operator"]["arguments"]["input"]["tensor"]["view"] == {
        "strides": [48, 1, 12, 3],
        "offset": 12,
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "operator", "has_rule"),
    [("library_call", "aten::mm", False), ("second_stream", "aten::index_select", True)],
)
def test_a_replay_is_advised_only_if_it_has_a_rule_to_test(recorded, torch_python, case, operator, has_rule):
    run = recorded(
        torch_python("torch-2.10"), PROGRAMS / "operators.py", case, "fixed", options=["--capture", operator]
    )
    assert (Path(run.first["bundle"]["path"]).exists(), "cuwhy replay" in run.stderr) == (True, has_rule)


@pytest.mark.slow
def test_a_triton_kernel_is_named_and_captured(recorded, replayed, torch_python, marked, place):
    command = [torch_python("torch-release"), PROGRAMS / "with_triton.py"]
    fault, capture = recorded(*command, str(1 << 26), options=["--capture", "poke"]).findings
    assert (fault["kernel"], place(fault)) == ("poke", marked("with_triton.py", "triton"))
    (finding,) = replayed(capture)["findings"]
    assert (finding["code"], finding["access"]["allocation_size"]) == ("out-of-bounds", "16")
    recorded(*command, "3").assert_clean()


def test_a_compiled_kernel_is_named_and_captured(recorded, replayed, torch_python, marked, place):
    command = [torch_python("torch-release"), PROGRAMS / "with_inductor.py"]
    fault, capture = recorded(*command, "9", options=["--capture", "triton_"]).findings
    assert fault["kernel"].startswith("triton_") and place(fault) == marked("with_inductor.py", "compiled")
    assert replayed(capture)["findings"][0]["code"] == "device-assert"
    recorded(*command, "3").assert_clean()


@pytest.mark.slow
def test_the_backward_pass_warns_from_pytorchs_own_line(recorded, cuwhy_run, torch_python):
    for start, environment in ((recorded, "torch-2.10"), (cuwhy_run, "torch-release")):
        run = start(torch_python(environment), PROGRAMS / "backward_warning.py")
        assert run.stdout.splitlines() == ["graph.py", "<module> backward backward _engine_run_backward"]
