"""What came with architecture 9.0."""

import subprocess

import pytest

ALL = {"options": ["--gpu-arch", "9.0", "--checks", "all"]}


@pytest.fixture(scope="module")
def program(cases):
    return cases("hopper.cu", "-code=compute_90a,sm_90a", arch="compute_90a")


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("remote_overrun", "out-of-bounds", "`inbox` (8 bytes) in the cluster's block"),
        ("block_has_exited", "use-after-free", "a block that had exited"),
        ("partial_cluster", "invalid-launch", "with clusters of (2,2,1)"),
        ("bulk_load_without_wait", "data-race", "copy may still be writing"),
        ("bulk_store_without_wait", "data-race", "copy may still be reading"),
        ("product_without_wait", "data-race", "product may still be reading"),
        ("no_proxy_fence", "data-race", "with no proxy fence after their store"),
    ],
)
def test_a_fault_has_its_line(program, name, code, words):
    assert words in program.assert_blamed(name, code, **ALL)["message"]


@pytest.mark.parametrize(("name", "size"), [("bulk_overrun", "32"), ("map_past_its_tensor", "1920")])
def test_a_bulk_copy_keeps_to_its_allocation(program, name, size):
    assert program.assert_found(name, "out-of-bounds", **ALL)["access"]["allocation_size"] == size


def test_an_exit_before_a_bulk_store_has_read_is_a_warning(program):
    (finding,) = program.run("exit_before_bulk_store", **ALL).findings
    assert (finding["severity"], finding["location"]["line"]) == (
        "warning",
        program.marked_line("no_proxy_fence"),
    )
    program.assert_passes("exit_before_bulk_store", "fixed", **ALL)


@pytest.mark.parametrize("checks", ["memory", "all"])
def test_a_dependent_launch_must_wait_for_the_kernel_before_it(program, checks):
    options = ["--gpu-arch", "9.0", "--checks", checks]
    finding = program.assert_found("dependent_launch", "stream-race", options=options)
    assert "cudaGridDependencySynchronize" in finding["help"][0]
    for name in ("dependent_warp_without_wait", "dependent_after_earlier_event"):
        program.assert_found(name, "stream-race", options=options)
    program.assert_passes("dependent_on_another", options=options)


def test_pairs_of_integers(program):
    program.assert_passes("pairs_of_integers", **ALL)


def test_races_through_another_blocks_memory_are_named_as_unchecked(program):
    (entry,) = program.assert_passes("remote_overrun", "fixed", **ALL).report["unchecked"]
    assert entry["name"].startswith("races between the blocks of kernel `pass_around`")


def test_only_an_architecture_that_the_user_named_is_refused(program):
    run = program.run("pairs_of_integers", options=["--gpu-arch", "8.0"])
    assert (run.status, run.first["causes"][0]["id"]) == (66, "arch-not-built"), run.stderr
    program.assert_passes("pairs_of_integers", options=[])


def test_a_bundle_keeps_the_clusters(program, cuwhy_path, tmp_path):
    program.run("block_has_exited", options=["--gpu-arch", "9.0", "--bundle", tmp_path])
    (bundle,) = tmp_path.glob("*.cuwhy")
    replay = subprocess.run([cuwhy_path, "replay", bundle], capture_output=True, text=True)
    assert (replay.returncode, "a block that had exited" in replay.stderr) == (66, True), replay.stderr
