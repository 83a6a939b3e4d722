import math

import pytest
import torch
from cuwhy.ops.executors import arithmetic, casts, dry
from cuwhy.ops.executors.forecast import NO_FORECAST, Forecast, Layout, StaysOnCpu, conform, layouts_of
from cuwhy.ops.executors.implementations.table import implementation_of
from cuwhy.ops.schema import Schema
from torch import ones, tensor
from torch.testing import assert_close


def compute(name, forecast=NO_FORECAST, **arguments):
    schema = Schema(name)
    result = arithmetic.as_cuda_computes(schema, implementation_of(schema))(arguments, forecast)
    return conform(result, forecast.layouts)


def accepted(model):
    return Forecast(Layout(model.shape, model.stride(), model.dtype, is_cuda=True), True, True, False, 0)


def test_what_cuda_accepts_is_computed_in_a_wider_type():
    halves = tensor([1.0, math.inf]).half()
    assert_close(compute("aten::clamp", accepted(halves), self=halves, min=-1e9, max=1e9), halves)
    flags = ones(2, 2, dtype=torch.bool)
    assert_close(compute("aten::trace", accepted(tensor(0)), self=flags), tensor(2))


def test_without_a_forecast_the_cpus_refusal_stands():
    with pytest.raises(RuntimeError, match="overflow"):
        compute("aten::clamp", self=ones(2).half(), min=-1e9, max=1e9)


def test_a_widened_argument_is_written_back():
    halves = tensor([-3.0, 2.0]).half()
    assert (
        compute("aten::clamp_", NO_FORECAST._replace(is_accepted=True), self=halves, min=0, max=1e9) is halves
    )
    assert halves.tolist() == [0, 2]


def test_an_empty_result_reads_no_index():
    empty = ones(1, 0)
    assert_close(
        compute("aten::index_select", accepted(empty), self=ones(4, 0), dim=0, index=tensor([7])), empty
    )


def test_lu_without_pivoting():
    matrix = tensor([[1.0, 2, 3], [4, 5, 6], [7, 8, 10]])
    permutation, lower, upper = compute("aten::linalg_lu", A=matrix, pivot=False)
    assert (permutation.numel(), upper[0].tolist()) == (0, [1, 2, 3])
    assert_close(lower @ upper, matrix)


def test_results_get_cudas_strides_types_and_places():
    columns = torch.empty(3, 2).t().half()
    layouts = [Layout(columns.shape, columns.stride(), columns.dtype, True), None, layouts_of(tensor(0))]
    values, count, seed = conform((torch.arange(6.0).view(2, 3), 5, tensor(1)), layouts)
    assert (values.stride(), values.dtype, values[1].tolist(), count) == ((1, 2), torch.half, [3, 4, 5], 5)
    assert isinstance(seed, StaysOnCpu)


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (torch.float32, torch.int32, [0, 2**31 - 1, -(2**31), -2]),
        (torch.float64, torch.int32, [-(2**31), 2**31 - 1, -(2**31), -2]),
        (torch.float16, torch.int64, [-(2**63), 2**63 - 1, -(2**63), -2]),
    ],
)
def test_casts_saturate(source, target, expected):
    assert (
        casts.saturated(tensor([math.nan, math.inf, -math.inf, -2.5], dtype=source), target).tolist()
        == expected
    )


def test_a_signature_has_all_that_a_kernel_is_chosen_by():
    square = ones(17, 17)
    values = [square, square.t(), square.half(), square[1:], square[:-1], 1, 1.0, True, [1], None]
    assert len({dry.signature_of(value, True) for value in values}) == len(values)
    assert dry.signature_of(square, True) == dry.signature_of(square + 1, True)


def test_a_changing_rate_keeps_its_signature():
    def kinds(*numbers):
        return len({dry.signature_of(number, True) for number in numbers})

    assert kinds(1e-3, 0.9e-3, 0.2) == kinds(1000, 1001) == 1
    assert kinds(0.5, -0.5, 0.0, 65504.0, 65520.0, math.inf, math.nan) == 7
    assert dry.signature_of(0.1, False) != dry.signature_of(0.2, False)
