"""Each case breaks one precondition. With the argument `fixed`, each is at the edge of what is valid."""

import importlib.util
import sys
import threading

import torch
import torch.nn.functional as F
from cases import collector, run_each

CASES, case = collector()
IS_RECENT = hasattr(torch, "library")
HAS_VISION = importlib.util.find_spec("torchvision") is not None
if HAS_VISION:
    from torchvision import ops


def cuda(values, dtype=None):
    return torch.tensor(values, dtype=dtype).cuda()


def ones(*shape):
    return torch.ones(*shape).cuda()


@case
def labels_from_one(fixed):
    F.cross_entropy(ones(21, 4), cuda([1, 3 if fixed else 4, 2] * 7))


@case
def shifted_ignore_value(fixed):
    target = torch.zeros(2, 4, 5, dtype=torch.long)
    target[1, 3, 4] = 255 if fixed else 254
    F.cross_entropy(ones(2, 19, 4, 5), target.cuda(), ignore_index=255, reduction="none")


@case
def other_ignore_value(fixed):
    F.nll_loss(ones(3, 4), cuda([0, -100 if fixed else -1, 3]))


@case
def black_and_white_mask(fixed):
    F.one_hot(cuda([[0, 0], [1 if fixed else 255, 0]]), 2)


@case
def margin_label(fixed):
    F.multi_margin_loss(ones(2, 3), cuda([0, 2 if fixed else 7]))


@case
def label_list(fixed):
    F.multilabel_margin_loss(ones(1, 4), cuda([[0, 3 if fixed else 4, -1, 0]]))


@case
def ctc_symbol(fixed):
    # The padding after each target's length is never read.
    targets = cuda([[1, 2, 99], [3, 4 if fixed else 5, 1]])
    F.ctc_loss(ones(8, 2, 5).log_softmax(2), targets, [8, 8], [2, 3])


@case
def logits_to_bce(fixed):
    F.binary_cross_entropy(cuda([0.0, 1.0 if fixed else 1.5]), ones(2))


@case(needs=IS_RECENT)
def bce_target(fixed):
    F.binary_cross_entropy(cuda([0.5, 0.5]), cuda([0.0, 1.0 if fixed else 255.0]))


@case
def added_token(fixed):
    F.embedding(cuda([[5, 9 if fixed else 10]]), ones(10, 2))


@case
def long_sequence(fixed):
    F.embedding(cuda([list(range(4 if fixed else 6))]), ones(4, 2))


@case
def in_a_thread(fixed):
    failures = []

    def look_up():
        try:
            F.embedding(cuda([2 if fixed else 3]), ones(3, 2))
        except RuntimeError as error:
            failures.append(error)

    thread = threading.Thread(target=look_up)
    thread.start()
    thread.join()
    if failures:
        raise failures[0]


@case(needs=IS_RECENT)
def ids_changed_before_backward(fixed):
    ids = cuda([1, 2])
    loss = F.embedding(ids, ones(4, 2).requires_grad_()).sum()
    ids.data.copy_(torch.tensor([1, 3 if fixed else 77]))
    loss.backward()


@case(needs=IS_RECENT)
def id_in_an_ensemble(fixed):
    """The id would be valid in the three tables together."""
    tables = torch.arange(30.0).view(5, 3, 2).cuda()
    ids = cuda([[0, 1], [1, 4 if fixed else 5], [2, 2]])
    rows = torch.vmap(F.embedding, in_dims=(0, 1))(ids, tables)
    assert rows[1, 1].tolist() == [26, 27] or not fixed


@case
def bag_id(fixed):
    F.embedding_bag(cuda([1, 2 if fixed else 3]), ones(3, 2), cuda([0]))


@case
def bag_offset(fixed):
    F.embedding_bag(cuda([1, 2]), ones(3, 2), cuda([0, 2 if fixed else 3]))


@case
def gather_padding(fixed):
    ones(2, 3).gather(1, cuda([[2], [0 if fixed else -100]]))


@case
def scatter_index(fixed):
    ones(2, 3).scatter_(0, cuda([[0, 1 if fixed else 2]]), 5.0)


@case
def scatter_add_index(fixed):
    torch.scatter_add(ones(3), 0, cuda([2 if fixed else 3]), ones(1))


@case
def select_index(fixed):
    torch.index_select(input=ones(2, 3), dim=-1, index=cuda([0, 2 if fixed else 3]))


@case
def add_index(fixed):
    ones(3).index_add_(0, cuda([2 if fixed else 3]), ones(1))


@case
def copy_index(fixed):
    ones(3).index_copy_(0, cuda([2 if fixed else 3]), ones(1))


@case
def fill_index(fixed):
    ones(3).index_fill_(0, cuda([-3 if fixed else -4]), 1.0)


@case
def take_index(fixed):
    ones(2, 3).take(cuda([-6, 5 if fixed else 6]))


@case
def subscript(fixed):
    ones(2, 3, 4)[..., cuda([-4, 3 if fixed else 4])]


@case
def subscript_after_mask(fixed):
    ones(2, 3, 4)[cuda([[True, False, False], [False, True, False]]), [0, 3 if fixed else 4]] = 2.0


@case
def short_source(fixed):
    ones(2, 2).masked_scatter_(cuda([True, True]), ones(4 if fixed else 3))


@case
def unpooling(fixed):
    F.max_unpool2d(ones(1, 1, 1, 2), cuda([[[[0, 7 if fixed else 8]]]]), 2)


@case
def short_gain(fixed):
    torch._weight_norm(ones(5, 4), ones(5 if fixed else 4, 1), 0)


@case
def sampling_nan(fixed):
    torch.multinomial(cuda([0.5, 0.0 if fixed else float("nan")]), 1)


@case
def sampling_nothing(fixed):
    torch.multinomial(cuda([[1.0, 0.0], [0.0, 1.0 if fixed else 0.0]]), 1)


@case
def coin(fixed):
    torch.bernoulli(cuda([0.0, 1.0 if fixed else 1.25]))
    cuda([7.0]).bernoulli_()


@case
def rate(fixed):
    torch.poisson(cuda([0.0 if fixed else -2.0]))


@case
def repeats(fixed):
    torch.repeat_interleave(cuda([2, 0 if fixed else -1]))


@case(needs=IS_RECENT)
def sparse_index(fixed):
    matrix = torch.sparse_coo_tensor(cuda([[0, 1], [2, 2 if fixed else 9]]), ones(2), (2, 3))
    torch.sparse.mm(matrix, ones(3, 2))


@case(needs=IS_RECENT)
def sparse_offset(fixed):
    torch.sparse_csr_tensor(cuda([0, 2 if fixed else 5, 2]), cuda([0, 1]), ones(2), (2, 2)) @ ones(2, 2)


@case(needs=IS_RECENT)
def segment_offset(fixed):
    torch.segment_reduce(ones(4), "sum", offsets=cuda([0, 2, 4 if fixed else 4000]))


@case(needs=HAS_VISION)
def box_in_missing_image(fixed):
    ops.roi_align(ones(2, 1, 4, 4), cuda([[1.0 if fixed else 2.0, 0, 0, 2, 2]]), 2)


@case(needs=HAS_VISION)
def offsets_on_cpu(fixed):
    offsets = torch.zeros(1, 2, 3, 3)
    ops.deform_conv2d(ones(1, 1, 3, 3), offsets.cuda() if fixed else offsets, ones(1, 1, 1, 1))


class Marked(torch.Tensor):
    pass


if __name__ == "__main__":
    # Checking subscripts must not change what they mean.
    for mask in (cuda([[True, False]]), cuda([[True, False]]).as_subclass(Marked)):
        assert ones(1, 2)[mask].shape == (1,)

    # Nor may a check fail on the tensors inside `vmap`, whose values cannot be read.
    vmap = getattr(torch, "vmap", None) or torch._vmap_internals.vmap
    assert vmap(lambda index: torch.gather(ones(3), 0, index))(cuda([[0], [2]])).shape == (2, 1)

    run_each(CASES, sys.argv[1:] == ["fixed"])
