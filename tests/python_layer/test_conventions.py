"""What holds for all of python/cuwhy, read from its source."""

import ast
import ctypes
import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LAYER = ROOT / "python/cuwhy"
TREES = {path.relative_to(LAYER): ast.parse(path.read_text()) for path in LAYER.rglob("*.py")}
# `aten` has operators, which have schemas, and `sys` and `os` document their own.
OPEN_OWNERS = ("self", "super()", "sys", "os", "aten", "torch.ops.aten")
NAMED_TUPLE_METHODS = ("_replace", "_asdict")
PRIVATE_MODULE = re.compile(r"(torch|triton|IPython|multiprocessing)(\.\w+)*[.:]_[a-zA-Z]|_pytest")


def nodes(kind):
    return [(path, node) for path, tree in TREES.items() for node in ast.walk(tree) if isinstance(node, kind)]


def facts():
    calls = [node for _, node in nodes(ast.Call) if getattr(node.func, "id", "") == "fact"]
    return {(call.args[0].value, *(keyword.arg for keyword in call.keywords)) for call in calls}


@pytest.fixture(scope="module")
def word(cuwhy_path):
    function = ctypes.CDLL(str(cuwhy_path.parent.parent / "lib/cuwhy/libcuwhy_core.so")).cuwhy_word
    function.restype = ctypes.c_char_p
    return lambda phrase, **values: json.loads(
        function(json.dumps({"fact": phrase, **values}).encode()) or "null"
    )


def test_private_names_are_used_only_in_compat():
    attributes = [
        (path, node)
        for path, node in nodes(ast.Attribute)
        if re.match("_[a-zA-Z]", node.attr)
        and node.attr not in NAMED_TUPLE_METHODS
        and ast.unparse(node.value) not in OPEN_OWNERS
    ]
    imports = [
        (path, node)
        for path, node in nodes((ast.Import, ast.ImportFrom))
        if PRIVATE_MODULE.search(ast.unparse(node))
    ]
    texts = [(path, node) for path, node in nodes(ast.Constant) if PRIVATE_MODULE.match(str(node.value))]
    used = attributes + imports + texts
    assert any(path.parts[0] == "compat" for path, _ in used)
    assert [f"{path}: {ast.unparse(node)}" for path, node in used if path.parts[0] != "compat"] == []


def test_each_fact_has_words_that_use_all_its_values(word):
    for phrase, *names in facts():
        sentence = word(phrase, **{name: f"<{name}>" for name in names})
        assert sentence and all(f"<{name}>" in sentence for name in names), phrase


def test_each_phrase_is_used():
    tables = "".join(path.read_text() for path in (ROOT / "src/report/wording").glob("*_phrases.cpp"))
    phrases = re.findall(r'^    \{"([\w.-]+)",', tables, re.MULTILINE)
    assert len(phrases) == len(set(phrases))
    assert {phrase.removesuffix(".one") for phrase in phrases} == {phrase for phrase, *_ in facts()}


def test_facts_nest_and_count(word):
    assert word("label.outside", count=1).endswith("its 1 class")
    assert word("label.outside", count=3).endswith("its 3 classes")
    place = {"fact": "place.dimension", "dim": 0, "shape": [2, 3]}
    assert word("index.outside", place=place).endswith("dimension 0 of a tensor of shape [2, 3]")


def test_a_programs_text_stays_text(word):
    assert word("assertion.failed-with", text="{count} {0}") == "failed: {count} {0}"


def test_a_fact_without_words_or_values_is_refused(word):
    assert word("no.such.fact") is word("label.outside") is None
