"""The manual against the product: its commands run, and what it names exists."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in ("README.md", "examples/README.md", "docs/*.md", "knowledge/*/*.md")
    for path in sorted(ROOT.glob(pattern))
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# The command and its arguments, but not `cuwhy` as another command's argument.
CALL = re.compile(r"(?:^|\| |\$\(|srun |=\S+ )(?:build/bin/)?cuwhy ([a-z-]+)(.*)")
OPTION = r"--[a-z][a-z-]*"
SEGMENTATION = ROOT / "examples/segmentation"


def prose(text):
    return BLOCK.sub("", text)


def spans(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def shell_lines(text):
    for language, block in BLOCK.findall(text):
        if language == "sh":
            yield from (line.partition(" #")[0].strip() for line in block.splitlines())
        yield from re.findall(r"^\$ (.*)", block, re.MULTILINE)


def code_of(text):
    return [*spans(text), *shell_lines(text)]


def commands_to_run():
    """Each once. A synopsis has brackets."""
    lines = (line for page, text in PAGES.items() if "knowledge/" not in page for line in shell_lines(text))
    return sorted({line for line in lines if CALL.search(line) and "[" not in line})


@pytest.fixture(scope="module")
def helps(cuwhy_path):
    def help_of(*command):
        return subprocess.check_output([cuwhy_path, *command, "--help"], text=True)

    commands = re.findall(r"^  ([a-z]+)  ", help_of().partition("Subcommands:")[2], re.MULTILINE)
    assert "run" in commands
    return {command: help_of(command) for command in commands}


def options_in(help_text):
    return set(re.findall(rf"^  ({OPTION})", help_text, re.MULTILINE))


@pytest.fixture(scope="module")
def data_sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    subprocess.run([sys.executable, SEGMENTATION / "make_data.py", folder], check=True)
    return folder


@pytest.fixture
def users_folder(tmp_path, cuwhy_path, nvcc, data_sets):
    """The files that the manual speaks of. Each of the user's programs is one kernel that faults."""
    program, log = nvcc(ROOT / "tests/programs/gather.cu"), ROOT / "tests/triage/logs/late_fault.log"
    links = {
        **dict.fromkeys(("bin/cuwhy", "build/bin/cuwhy"), cuwhy_path),
        **dict.fromkeys(("bin/python", "bin/pytest", "bin/torchrun", "program"), program),
        **dict.fromkeys(("build/differences", "build/my_ops.so"), program),
        **dict.fromkeys(("bin/python3", "envs/train/bin/python"), sys.executable),
        **dict.fromkeys(("train.log", "rank0.log", "env.txt"), log),
        **{path.name: path for path in ROOT.glob("tests/crashes/logs/*")},
        "bin/srun": shutil.which("env"),
        "masks": data_sets / "faulty/masks",
        "build/demo": data_sets,
        "examples": ROOT / "examples",
        "faults/out-of-bounds-gather_rows-5d1c09a7.cuwhy": ROOT
        / "tests/bundles/samples/kernel_version_1.cuwhy",
    }
    config = (
        "model = dict(decode_head=dict(type='DNLHead', num_classes=2))\n"
        "data = dict(train=dict(type='CustomDataset', ann_dir='masks', seg_map_suffix='.npy'))\n"
    )
    texts = {
        **dict.fromkeys(("configs/dnl_streets.py", "dnl_0_21.py"), config),
        "data.yaml": "path: cars\ntrain: images\nnames: [car]\n",
        "cars/images/0.jpg": "",
        "cars/labels/0.txt": "1 0.5 0.5 0.2 0.2\n",
        "bin/dmesg": f"#!/bin/sh\ncat {shlex.quote(str(log))}\n",
    }
    for name in {*links, *texts}:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name in links:
            path.symlink_to(links[name])
        else:
            path.write_text(texts[name])
            path.chmod(0o755)
    return tmp_path


# Bad usage and a missing file give 2, 125 or 127. What doctor finds depends on this machine's GPU.
STATUSES = {
    "run": {66},
    "scan": {66},
    "record": {66},
    "replay": {66},
    "triage": {1},
    "data": {0, 1},
    "doctor": {0, 1},
}


@pytest.mark.parametrize("line", commands_to_run())
def test_a_command_runs(users_folder, line):
    command = CALL.search(line)[1]
    if command == "record":
        line = f"cuwhy run --like-hardware -- {line}"
    env = {"PATH": f"{users_folder}/bin:{os.defpath}", "HOME": users_folder}
    result = subprocess.run(
        ["bash", "-c", line], cwd=users_folder, env=env, input="", capture_output=True, text=True, timeout=120
    )
    assert result.returncode in ({0} if "--self-test" in line else STATUSES.get(command, {0})), result.stderr
    for name in re.findall(r"--report (\S+)", line):
        assert "cuwhy" in (users_folder / name).read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_output_shown_is_what_it_prints(page, cuwhy_path, torch_python, data_sets, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(data_sets, tmp_path / "build/demo")
    path = f"{cuwhy_path.parent}:{torch_python('torch-release').parent}:{os.defpath}"
    sessions = [block for _, block in BLOCK.findall(PAGES[page]) if block.startswith("$ ")]
    assert sessions
    for session in sessions:
        typed, _, shown = session.removeprefix("$ ").partition("\n")
        env = {"PATH": path, "OMP_NUM_THREADS": "1"}
        printed = subprocess.run(typed.split(), cwd=tmp_path, env=env, capture_output=True, text=True).stderr
        assert [part for part in shown.split("...") if part.strip("\n") not in printed] == [], printed


def test_each_command_has_a_section_with_just_its_options(helps):
    sections = dict(re.findall(r"^## cuwhy (\w+)\n(.*?)(?=^## |\Z)", PAGES["docs/commands.md"], re.M | re.S))
    described = {
        name: set(re.findall(OPTION, " ".join(re.findall(r"^\| (`--.*?) \|", text, re.M))))
        for name, text in sections.items()
    }
    assert described == {name: options_in(text) for name, text in helps.items()}


def test_a_mention_of_a_command_has_only_its_options(helps):
    calls = [call for text in PAGES.values() for call in map(CALL.search, code_of(text)) if call]
    assert len(calls) > 50
    for call in calls:
        if call[1] in ("--help", "--version"):
            continue
        known, words = options_in(helps[call[1]]), iter(call[2].split())
        for word in words:
            if re.fullmatch(OPTION, word.strip("[]")):
                assert word.strip("[]") in known, call[0]
                if re.search(rf"^  {word.strip('[]')} [A-Z]", helps[call[1]], re.MULTILINE):
                    next(words, None)
            elif call[1] in ("run", "scan", "record"):
                break


def test_an_option_by_itself_belongs_to_cuwhy_or_a_script(helps):
    scripts = [
        path for folder in ("benchmarks", "examples", "tools") for path in (ROOT / folder).rglob("*.py")
    ]
    known = set(re.findall(OPTION, " ".join([*helps.values(), *(path.read_text() for path in scripts)])))
    manual = (text for page, text in PAGES.items() if "knowledge/" not in page)
    named = {span.split()[0] for text in manual for span in spans(text) if re.match(OPTION, span)}
    assert "--gpus" in named
    assert named - known == set()


def test_make_targets_and_parts_are_those_described():
    targets = set(
        re.search(r"^\.PHONY:(.*)", (ROOT / "Makefile").read_text().replace("\\\n", ""), re.MULTILINE)[
            1
        ].split()
    )
    code = "\n".join(line for text in PAGES.values() for line in code_of(text))
    assert set(re.findall(r"^make ([a-z-]+)", code, re.MULTILINE)) == targets - {"build", "configure-tests"}
    installer = (ROOT / "scripts/setup").read_text().partition("install_part() {")[2]
    table = PAGES["docs/testing.md"].partition("| Part |")[2].partition("\n\n")[0]
    described = {name for row in table.splitlines()[2:] for name in spans(row.split("|")[1])}
    assert described == set(re.findall(r"^    ([\w.-]+)\)", installer, re.MULTILINE))


def test_paths_exist():
    folders = r"\.ci|benchmarks|cmake|docs|examples|knowledge|python|schema|scripts|src|tests|tools"
    named = {
        (page, path)
        for page, text in PAGES.items()
        for code in code_of(text)
        for path in re.findall(rf"(?:^| )((?:{folders})/[\w./*-]*)", code)
    }
    assert len(named) > 50
    assert [each for each in sorted(named) if not any(ROOT.glob(each[1]))] == []


def test_links_and_anchors_resolve():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", prose(path.read_text()), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def resolves(page, name, anchor):
        path = (ROOT / page).parent / name if name else ROOT / page
        return path.exists() and (not anchor or anchor in anchors(path))

    link = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
    links = [(page, *each) for page, text in PAGES.items() for each in link.findall(prose(text))]
    assert len(links) > 50
    assert [each for each in links if not resolves(*each)] == []


def test_every_page_and_source_folder_is_listed():
    listed = set(re.findall(r"\]\((.*?\.md)\)", PAGES["README.md"].partition("## Manual")[2]))
    assert listed == {"CHANGELOG.md", *(page for page in PAGES if page.startswith(("docs/", "examples/")))}
    folders = {str(path.parent.relative_to(ROOT)) for path in ROOT.glob("src/**/CMakeLists.txt")}
    folders = {folder for folder in folders if folder.count("/") <= 2}
    assert folders <= set(spans(PAGES["docs/architecture.md"]))


def test_the_recipes_quote_the_code():
    blocks = [block.splitlines() for _, block in BLOCK.findall(PAGES["docs/contributing.md"])]
    assert blocks
    for heading, *lines in blocks:
        source = (ROOT / heading.split()[1]).read_text()
        assert [line for line in lines if line != "..." and line.strip() not in source] == []
