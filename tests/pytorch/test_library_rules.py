from pathlib import Path

SOURCE = (Path(__file__).parent / "programs/library_rules.py").read_text().splitlines()
OPTIONS = ("--gpus", "2")


def test_each_rule_is_told_at_its_line(torch_run):
    run = torch_run("torch-release", "auto", "library_rules.py", options=OPTIONS)
    found = {
        SOURCE[each["location"]["line"] - 1].rpartition("# ")[2]: (each["code"], each["severity"])
        for each in run.findings
    }
    assert found == {
        "long_sequence": ("bad-argument", "warning"),
        "many_sampled_images": ("bad-argument", "warning"),
        "wait_in_capture": ("bad-argument", "note"),
        "temporary_on_other_gpu": ("use-after-free", "error"),
        "index_in_graph": ("bad-argument", "error"),
        "released_in_graph": ("use-after-free", "error"),
        "misaligned_attention": ("misaligned", "error"),
    }, run.stderr


def test_the_twins_are_silent(torch_run, outcomes_of):
    run = torch_run("torch-release", "auto", "library_rules.py", "fixed", options=OPTIONS)
    assert not any(outcomes_of(run).values())
    run.assert_clean()
    assert run.findings == []
