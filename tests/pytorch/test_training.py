import json

import pytest

GPT2 = "openai-community/gpt2"
# On a GPU, transformers would otherwise download and run compiled kernels from the hub.
OWN_CODE_ONLY = (("USE_HUB_KERNELS", "NO"),)


@pytest.mark.parametrize("network", ["resnet18", "transformer"])
@pytest.mark.parametrize(("environment", "ops"), [("torch-2.10", "kernels"), ("torch-release", "auto")])
def test_three_steps_give_the_cpus_losses(torch_run, environment, ops, network):
    run = torch_run(environment, ops, "training.py", "resnet18", "transformer", options=("--checks", "all"))
    run.assert_clean()
    losses = json.loads(run.stdout)[network]
    assert losses["cuda"] == pytest.approx(losses["cpu"], rel=2e-3)
    assert losses["cuda"][2] < 0.95 * losses["cuda"][0]
    coverage = run.report["coverage"]
    assert (coverage.get("launches", 0) > 0, coverage.get("host_operators", 0) > 0) == (
        ops == "kernels",
        ops == "auto",
    )


@pytest.mark.slow
def test_gpt2_generates_the_cpus_tokens_and_takes_a_step(torch_run):
    run = torch_run("torch-release", "auto", "gpt2.py", GPT2, env=OWN_CODE_ONLY)
    run.assert_clean()
    results = json.loads(run.stdout)
    assert results["cuda"]["tokens"] == results["cpu"]["tokens"]
    assert (
        results["loss_after_step"]
        < results["cuda"]["loss"]
        == pytest.approx(results["cpu"]["loss"], rel=1e-4)
    )


@pytest.mark.slow
def test_compiled_gpt2_trains_with_the_compile_workers_up(torch_run):
    workers = (("TORCHINDUCTOR_COMPILE_THREADS", "2"),)
    run = torch_run("torch-release", "auto", "compiled_gpt2.py", GPT2, env=OWN_CODE_ONLY + workers)
    run.assert_clean()
    losses = json.loads(run.stdout)
    assert losses["cuda"][2] < losses["cuda"][0] == pytest.approx(losses["cpu"], rel=1e-3)


@pytest.mark.slow
def test_gpt2_with_an_added_token_names_its_id(torch_run):
    finding = torch_run("torch-release", "auto", "gpt2.py", GPT2, "added-token", env=OWN_CODE_ONLY).first
    assert finding["causes"][0]["evidence"][0]["value"] == "50257"
    assert finding["location"]["file"].endswith("gpt2.py")
    assert "resize_token_embeddings" in finding["help"][0]


def test_forward_and_backward_have_one_openmp_team_between_them(torch_run):
    counted = torch_run("torch-release", "auto", "openmp_teams.py")
    counted.assert_clean()
    # Autograd's own thread.
    assert counted.stdout.split() == ["1", "1"]


def test_a_forked_child_leaves_its_parents_openmp_team_alone(torch_run):
    torch_run("torch-release", "auto", "openmp_teams.py", "forked").assert_clean()
