import functools
import json

import pytest
import torch
from cuwhy.bundles.collators import describe
from torch.nn.utils.rnn import pad_sequence


def pads(samples):
    return pad_sequence(samples, batch_first=True)


def by_length(samples):
    return sorted(samples, key=len)


def calls_a_helper(samples):
    return pads(by_length(samples))


def around(inner):
    return lambda samples: inner(samples)


def with_step(samples, step):
    return step(samples)


class SortsItsVocabulary:
    def __init__(self):
        self.words = sorted("ba")
        self.itself = self

    def __call__(self, samples):
        return self.itself.arrange(samples), json.dumps(self.words)

    def arrange(self, samples):
        return pads(samples)


class SortsInAMethod(SortsItsVocabulary):
    def arrange(self, samples):
        return pads(samples)[torch.tensor([len(each) for each in samples]).argsort()]


class Batch:
    def __init__(self, samples):
        samples.sort(key=len)


@pytest.mark.parametrize(
    "collate",
    [
        by_length,
        calls_a_helper,
        around(by_length),
        functools.partial(with_step, step=by_length),
        SortsInAMethod(),
        SortsInAMethod().__call__,
        Batch,
        lambda samples: Batch(samples),
    ],
)
def test_a_sort_is_found_wherever_the_collator_keeps_it(collate):
    assert describe(collate)["collator_sorts"]


@pytest.mark.parametrize(
    "collate", [pads, around(pads), functools.partial(with_step, step=pads), SortsItsVocabulary(), list]
)
def test_other_code_beside_it_does_not_count(collate):
    assert not describe(collate)["collator_sorts"]
