"""endings.py NAME LIBRARY [fixed]: one way to end badly, or to look as if. LIBRARY is gather_rows.cu's."""

import ctypes
import multiprocessing
import sys
import threading

import torch
import torch.nn.functional as F

FIXED = sys.argv[-1] == "fixed"


def sum_pairs(count):
    pairs, out = torch.ones(2048, 2).cuda(), torch.zeros(32).cuda()
    pointers = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (pairs, out))
    ctypes.CDLL(sys.argv[2]).launch_sum_pairs_unchecked(*pointers, count)
    return out


def refused_launch():
    out = sum_pairs(32 if FIXED else 2048)
    print("launched")
    out + 1
    print("went on")


def overrun_and_bad_label():
    """Neither leaves its block of PyTorch's own pool."""
    try:
        scores, labels = torch.zeros(2, 3, 4, 4).cuda(), torch.zeros(2, 4, 4, dtype=torch.long)
        labels[0, 0, 0] = 2 if FIXED else 3
        F.cross_entropy(scores, labels.cuda(), reduction="none")
    finally:
        sum_pairs(32 if FIXED else 33)
        torch.cuda.synchronize()


def allocate_too_much():
    torch.ones(1).cuda()
    torch.empty(1 if FIXED else 1 << 36, device="cuda")


def work_and_raise():
    torch.ones(1).cuda().add_(1)
    if not FIXED:
        raise KeyError("no such column")


def child_dies():
    child = multiprocessing.get_context("spawn").Process(target=work_and_raise)
    child.start()
    child.join()


def thread_dies():
    thread = threading.Thread(target=work_and_raise)
    thread.start()
    thread.join()


def total(count):
    return torch.ones(count).cuda().sum().item()


def pool_is_terminated():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(total, [3]) == [3]


def typo_after_handled_refusal():
    try:
        allocate_too_much()
    except RuntimeError:
        weights = {"cpu": torch.ones(1)}
    print(weights["cuda:0"])


def falls_back_to_cpu():
    device = "cuda" if torch.cuda.device_count() > 1 or FIXED else "cpu"
    torch.ones(1, device=device).add_(1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
