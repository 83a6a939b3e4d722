import pytest
import torch
from cuwhy.compat import features, names
from cuwhy.native import core
from cuwhy.ops.call import OpCall, Pipeline, Signature, base_name, map_tensors, proceed
from cuwhy.ops.intercept.functions import OperatorFunction, index_tensors
from cuwhy.ops.schema import Schema


def test_observers_see_a_call_in_order_before_it_runs():
    seen = []
    signature = Signature("aten::add.Tensor", ["self", "other", "alpha"], {"alpha": 1})
    call = OpCall(
        signature,
        signature.bind([2], {"other": 3}),
        lambda arguments: seen.append("run") or sum(arguments.values()),
    )
    pipeline = Pipeline(
        [lambda call: seen.append(call.with_defaults()), lambda _: seen.append("second")], proceed
    )
    assert pipeline.run(call) == 5
    assert seen == [{"self": 2, "other": 3, "alpha": 1}, "second", "run"]


def test_base_names():
    spellings = ["aten::scatter_.src", "aten::__and__.Tensor", "torchvision::nms"]
    assert list(map(base_name, spellings)) == ["scatter", "__and__", "torchvision::nms"]


def test_a_schema_knows_what_is_written():
    assert Schema("aten::add.out").outputs == ["out"]
    assert (Schema("aten::add_.Tensor").declared_written, Schema("aten::add_.Tensor").outputs) == (
        ["self"],
        [],
    )


def test_a_wrapped_number_promotes_as_the_number_did():
    for values, number in (
        (torch.ones(2).half(), 2.5),
        (torch.ones(2).byte(), 3),
        (torch.ones(2).int(), 2.5),
    ):
        wrapped = Schema("aten::mul.Tensor").wrap_numbers({"self": values, "other": number})
        assert (values * wrapped["other"]).dtype is (values * number).dtype


def test_tensors_are_mapped_in_place_of_their_containers():
    mapped = map_tensors(len, {"tensors": [torch.ones(2), None], "pair": (torch.ones(3), 1)})
    assert mapped == {"tensors": [2, None], "pair": (3, 1)}


def test_a_function_is_bound_as_its_operator():
    assert OperatorFunction("aten::gather").bind([], {"input": 1, "dim": 0})["self"] == 1


def test_a_subscript_becomes_an_index_for_each_dimension():
    index = torch.tensor([0])
    assert index_tensors(torch.ones(2, 2, 2), (None, ..., index)) == [None, None, index]


def test_a_missing_name_is_told_once_under_its_feature(monkeypatch):
    told = []
    monkeypatch.setattr(features.journal, "append", told.append)
    for _ in range(2):
        with features.feature("a check", is_check=True):
            names.private("torch._C:_no_such_name")
    (entry,) = (each["unchecked"] for each in told)
    assert (entry["name"], entry["executed"]) == ("a check", False)
    assert "`torch._C._no_such_name`" in core.word(entry["reason"])


def test_nothing_is_put_in_the_place_of_a_missing_name():
    with pytest.raises(names.MissingNameError):
        names.replace("torch._C:_no_such_name", lambda original: original)
    assert names.optional("torch._C:_no_such_name", 7) == 7
