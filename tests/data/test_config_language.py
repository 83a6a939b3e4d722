"""Python configs give the values that Python would, or say by name what they cannot give."""

import textwrap
from pathlib import Path

import numpy as np
import pytest
from label_files import save, write

# The class names carry the values into the report.
ENDING = """
model = dict(decode_head=dict(num_classes=len(values)))
data = dict(train=dict(type='CustomDataset', ann_dir='masks', classes=[str(each) for each in values]))
"""


@pytest.fixture
def values_of(data):
    def evaluate(source, count, **options):
        save("masks/a.png", np.arange(count, dtype=np.uint8)[None])
        result = data("--config", write("configs/own.py", textwrap.dedent(source) + ENDING), **options)
        result.assert_silent()
        return [row["name"] for row in result.report["labels"][0]["histogram"]]

    return evaluate


PROGRAMS = {
    "numbers": """
        values = [1 + 2 * 3, 7 // 2, -7 // 2, -7 % 3, 2 ** 3 ** 2, -2 ** 2, 1 / 4, 4 / 2, 1_000, 0x1e, 1e-1,
                  5., int(640 * 7 * 0.1), round(2.5), sum([1, 2], 3), max(1, 5, 2), min([4, 3]), float('2'),
                  1 - 2 - 3, True + 1]
    """,
    "strings": r'''
        n = 3
        values = ['a' "b" 'c', r'C:\data\new', 'C:\\x\ty'.format()[:4], '\u00e9\x41\101\'', """x
        y"""[0:1], f'{n}/{{x}}/{n + 1}', '{}-{}'.format(n, 'z'), '%s_%d' % ('a', n),
            '/'.join(['a', 'b']), 'ab' * 2, 'données # no comment', 'abcdef'[::-2], 'a\
        b']
    ''',
    "containers": """
        a, (b, c) = 1, [2, 3]
        d = e = dict({'x': 1}, y=2, **{'z': 3})
        e['x'] += 10; del d['y']
        d.update(w=d.pop('z'), v=d.get('none', 5))
        items = same = [*range(1, 8, 3), *(0,) * 2]
        items += [9]
        items.insert(-1, 8); items.append(items.pop(0)); items[1] = -1
        pair = before = (5, 6) + (7,)
        pair += (8,)
        values: list = [*before, *pair, a, b, c, *d, *d.values(), *same[-4:-1], *same, len(()), (4),
                        *{**d, 'k': 0} | {'j': 1}]
    """,
    "control": """
        import copy, os.path as osp
        from os.path import join
        values = [f'{i}{k}' for i, (k, v) in enumerate({'p': 1, 'q': 2}.items()) for _ in range(v)
                  if k != 'r']
        for name, size in zip(['a', 'b', 'c'], reversed(range(3))):
            if size > 1 and name in ('a', 'z'):
                values.append('big')
            elif not size: values.append(None or 'none')
            else:
                inner = dict(x=[1])
                other = copy.deepcopy(inner)
                other['x'].append(2)
                values.extend([len(inner['x']), 'yes' if inner is not None else 'no'])

        def unused(x=(1, 2)):
            return lambda: (yield x)

        values += [osp.join('a', 'b/', 'c'), join('a', '/b'), \\
                   osp.dirname('a/b/c'), {i: i * i for i in range(4)}[3]]
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_values_agree_with_python(values_of, name):
    variables = {}
    exec(textwrap.dedent(PROGRAMS[name]), variables)
    expected = [str(value) for value in variables["values"]]
    assert values_of(PROGRAMS[name], len(expected)) == expected


def test_bases_are_merged(values_of):
    write("configs/_base_/first.py", "one = dict(kept=1, changed=2, inner=dict(a=3, b=4), items=[5, 6])")
    write("configs/_base_/second.yaml", "two: {gone: 7}\nthree: {x: {y: 8, z: 9}}")
    write(
        "configs/middle.py",
        """
        _base_ = ['_base_/first.py', './_base_/second.yaml']
        one = dict(changed=20, inner=dict(b=40), items=[50])
        two = dict(_delete_=True, new={{_base_.one.inner.b}})
        _base_.three.update(x=dict(z=90))
        _base_.three.w = 10
        """,
    )
    source = """
        _base_ = '../configs/middle.py'
        one = _base_.one
        values = [one.kept, one.changed, *one.inner.values(), *one['items'], *_base_.two,
                  {{ _base_.two.new }},
                  _base_.three.x.y, _base_.three.x.z, _base_.three.w, '{{fileBasenameNoExtension}}',
                  {{'$CUWHY_SET:1'}}, '{{$CUWHY_UNSET:default}}']
    """
    expected = ["1", "20", "3", "40", "50", "new", "4", "8", "90", "10", "own", "77", "default"]
    assert values_of(source, len(expected), env={"CUWHY_SET": "77"}) == expected


def test_bases_by_import_and_by_package(values_of, tmp_path):
    write("shared/parts.py", "a = dict(x=dict(y=1, z=2))\nb = 3")
    source = """
        from mmengine.config import read_base
        with read_base():
            from ..shared.parts import *
            from ..shared.parts import b as c
        a.update(dict(x=dict(z=5)))
        values = [a.x.y, a.x.z, c]
    """
    assert values_of(source, 3) == ["1", "5", "3"]
    write("env/lib/python3.9/site-packages/mmseg/.mim/configs/x/y.py", "b = 6")
    source = "_base_ = 'mmseg::x/y.py'\nvalues = [_base_.b]"
    assert values_of(source, 1, env={"VIRTUAL_ENV": str(tmp_path / "env")}) == ["6"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_config_as_windows_saves_it(data, encoding):
    save("données/masks/a.png", np.uint8([[0, 1, 2]]))
    source = "values = 'a', 'b'" + ENDING.replace("'masks'", r"r'Données\masks'")
    result = data("--config", write("own.py", source.replace("\n", "\r\n").encode(encoding)))
    assert result.evidence == [{"index": [0, 2], "value": "2", "files": ["données/masks/a.png"]}]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import os\nvalues = os.listdir('.')", "a call of `os.listdir` at own.py:2"),
        ("values = [open('made', 'w').write('x')]", "a call of `open` at own.py:1"),
        ("from mine import NAMES\nvalues = NAMES", "`mine.NAMES`"),
        ("def names():\n    return ['a']\nvalues = names()", "a call of `names` at own.py:3"),
        ("values = ['a']\nimport mine\nmine.extend(values)", "a call of `mine.extend` at own.py:3"),
        ("values = ['a']\nimport os\nif os.getenv('X'):\n    values.append('b')", "`os.getenv` at own.py:3"),
        (
            "values = ['a']\ntry:\n    values = ['b']\nexcept Exception:\n    pass",
            "a `try` block at own.py:2",
        ),
        ("values = ['a']\nwhile True:\n    values += ['b']", "a `while` block at own.py:2"),
        ("values = ['a']\ndef add(x):\n    if x: values.append(x)\nadd('b')", "a call of `add` at own.py:4"),
        ("values = 'a',\ndef set():\n    global values\n    values = 'b',\nset()", "a call of `set`"),
        ("values = ['a']\nexec('values = []')", "a call of `exec` at own.py:2"),
        ("values = [nothing]", "the undefined name `nothing`"),
        ("_base_ = 'gone.py'\nvalues = _base_.values", "the missing base `gone.py`"),
    ],
)
def test_what_needs_running_is_named_and_not_run(data, source, words):
    save("masks/a.png", np.uint8([[0]]))
    result = data("--config", write("own.py", source + ENDING))
    assert (result.status, result.report["verdict"]) == (2, "incomplete")
    assert words in result.unread["`data.train.classes`"]
    assert not Path("made").exists()


def test_code_that_does_not_bear_on_the_labels_does_no_harm(values_of):
    assert values_of("import time\nwork_dir = time.strftime('%H')\nf = lambda x: x\nvalues = ['a']", 1) == [
        "a"
    ]


def test_a_function_that_only_reads_a_variable_leaves_it_known(values_of):
    source = "values = ['a']\ndef name():\n    return values[0]\nwork_dir = name()"
    assert values_of(source, 1) == ["a"]


def test_a_model_that_is_a_list_has_no_heads(data):
    save("masks/a.png", np.uint8([[0, 2]]))
    result = data("--config", write("own.py", "model = [dict(type='A')]"), "masks", "--classes", 2)
    assert result.evidence[0]["value"] == "2"


REFUSED = {
    "open": ("a = 1\nb = dict(c=[1,\n", "own.py:2: this bracket is never closed"),
    "string": ("a = 'b\n", "own.py:1: this string is never closed"),
    "comma": ("a = dict(\n b=1\n c=2)", "own.py:3: `c` was not expected"),
    "indent": ("a = 1\n  b = 2", "own.py:2: this line's indentation"),
    "circle": ("_base_ = 'own.py'", "include each other"),
    "deep": ("a = " + "[" * 50_000 + "]" * 50_000, "nested"),
    "signs": ("a = " + "-" * 50_000 + "1", "nested"),
    "chain": ("a = 1" + " + 1" * 50_000, "nested"),
    "cycle": ("a = []\na.append(a)", "nested"),
    "long": ("a = 'x' * 10 ** 12", "too large"),
    "loop": ("a = [0 for i in range(10 ** 9)]", "too large"),
    "laughs": ("a = [1]\nfor i in range(60):\n    a = [a, a]", "too large"),
    "doubling": ("a = 'x'\nfor i in range(60):\n    a += a", "too large"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_config_that_cannot_be_read(data, name):
    source, words = REFUSED[name]
    result = data("--config", write("own.py", source))
    assert (result.status, result.report) == (2, None)
    assert words in result.text
