"""`cuwhy run --batch`: a DataLoader's first batches are replaced by those that a recording kept."""

from __future__ import annotations

import atexit
import contextlib
import functools
import itertools
import os
import sys
from collections import UserDict
from typing import Any

from torch import Tensor, distributed

from cuwhy.boot import failures
from cuwhy.boot.options import batch_stem
from cuwhy.bundles.datasets import identity_at
from cuwhy.bundles.offers import Offer
from cuwhy.compat import features, loader
from cuwhy.native.facts import error_text, fact
from cuwhy.provenance import neighbours
from cuwhy.provenance.sources import file_lists, loading

_offers: list[Offer] = []
# Of fed batches that took the place of one of another size, as a pass's last one does.
_odd_sizes: set[int] = set()
_steps = itertools.count(1)
# The failing batch's tensors that were saved only at the fault, each with a copy from when it was fed.
_saved_late: list[tuple[Tensor, Tensor]] = []


def is_edited(tensor: Tensor, as_fed: Tensor) -> bool:
    return not bool(neighbours.equal(tensor, as_fed).all())


def with_part(container: Any, path: list[Any], part: Any) -> Any:
    if not path:
        if not isinstance(part, Tensor) or isinstance(container, Tensor):
            return part
        if isinstance(container, getattr(sys.modules.get("numpy"), "ndarray", ())):
            return part.numpy()
        raise TypeError("the batch has no tensor where the recorded one had")
    key, rest = path[0], path[1:]
    if isinstance(key, dict):
        attributes = vars(container)
        attributes[key["attribute"]] = with_part(attributes[key["attribute"]], rest, part)
    elif isinstance(container, tuple):
        items = list(container)
        items[key] = with_part(items[key], rest, part)
        return tuple.__new__(type(container), items)
    elif isinstance(container, (dict, list, UserDict)):
        container[key] = with_part(container[key], rest, part)
    else:
        raise TypeError("the batch has another structure than the recorded one")
    return container


def rebuilt(kept: Any, iterator: Any, fresh: Any) -> Any:
    tensors = kept.tensors_as_loaded()
    if kept is kept_batches()[0]:
        # An alias, since an offer sees by the tensor itself whether the program has let go of it.
        _saved_late[:] = [
            (tensor.detach(), tensor.clone())
            for number, (_, tensor) in enumerate(tensors)
            if tensor is not None and number in kept.probes
        ] + [pair for pair in _saved_late if is_edited(*pair)][:1]
    is_whole = all(tensor is not None for _, tensor in tensors)
    if is_whole and kept.has_structure():
        return kept.build([tensor for _, tensor in tensors])
    if not is_whole and kept is kept_batches()[0]:
        leave_mark("reloaded")
    # The program's own objects, and the tensors that were not saved, come from loading those samples again.
    if kept.samples is not None:
        fresh = loader.fetch_with(loader.dataset_of(iterator), loader.collator_of(iterator), kept.samples)
    elif not is_whole:
        features.tell_of_loss("--batch", fact("feeding.unsaved-tensors"), is_check=True)
    for path, tensor in tensors:
        fresh = fresh if tensor is None else with_part(fresh, path, tensor)
    # A length belongs with the tensor that it describes.
    for path, numbers in kept.numbers() if is_whole else ():
        # One of an object's attributes may be there only at times.
        with contextlib.suppress(LookupError):
            fresh = with_part(fresh, path, numbers)
    return fresh


@functools.lru_cache(maxsize=None)
def bundle() -> tuple[dict[str, Any], list[Any]]:
    from cuwhy.bundles import saved

    return saved.read(batch_stem())


def kept_batches() -> list[Any]:
    return bundle()[1]


def is_recorded_rank() -> bool:
    """Another rank may have other files and other tables. With fewer ranks, one stands in."""
    recorded = bundle()[0]["finding"].get("rank")
    if distributed.is_available() and distributed.is_initialized():
        rank, ranks = distributed.get_rank(), distributed.get_world_size()
    else:
        rank, ranks = int(os.environ.get("RANK") or 0), int(os.environ.get("WORLD_SIZE") or 1)
    return recorded is None or rank % ranks == recorded % ranks


@loading.once_in_a_pass
def offer_for(iterator: Any) -> Offer:
    """Each pass gets them, since one may only look at a batch, or take statistics on the host."""
    name, identity = type(loader.dataset_of(iterator)).__qualname__, identity_at(iterator)
    batches = [
        kept
        for kept in (kept_batches() if is_recorded_rank() else ())
        if kept.dataset == name and (kept.identity is None or kept.identity.stands_for(identity))
    ]
    offer = Offer(batches)
    if kept_batches()[0] in batches:
        _offers.append(offer)
    return offer


def tell_if_skipped() -> None:
    if not _offers:
        return
    _offers[-1].end()
    if _offers[-1].is_dropped and not any(offer.may_be_copied for offer in _offers):
        features.tell_of_loss("--batch", fact("feeding.skipped"), is_check=True)
    # Python sets `last_value` when an exception ends the program.
    elif next(_steps) <= kept_batches()[0].step and not hasattr(sys, "last_value"):
        reason = fact("feeding.ended-early", step=kept_batches()[0].step)
        features.tell_of_loss(fact("feeding.rare-code"), reason, fact("feeding.run-on"), is_check=True)


def tell_if_edited() -> None:
    """Then the recorded program has edited it too, in too few places for a probe to show it."""
    if any(is_edited(*pair) for pair in _saved_late):
        leave_mark("edited")


def tell_if_size_may_be_to_blame(error: BaseException) -> None:
    if _odd_sizes and failures.classify(error)["kind"] == "other":
        reason = fact("feeding.odd-size", count=min(_odd_sizes))
        features.tell_of_loss("--batch", reason, fact("feeding.run-all"), is_check=True)


def leave_mark(name: str) -> None:
    """For src/cli/batch.cpp, which knows in the end whether any process had a fault."""
    open(f"{batch_stem()}.{name}", "wb").close()


def tell_of_displaced() -> None:
    if bundle()[0].get("may_be_innocent"):
        leave_mark("doubted")
    else:
        features.tell_of_loss(
            fact("feeding.displaced"), fact("feeding.in-their-place"), fact("feeding.run-all")
        )


def feed(loaded: loading.Loaded) -> None:
    offer = offer_for(loaded.iterator)
    kept = offer.next(next(_steps))
    if kept is None:
        return
    if kept is kept_batches()[0]:
        leave_mark("met")
        if kept.identity and kept.identity.is_successor:
            features.tell_of_loss(fact("feeding.which-dataset"), fact("feeding.successor", name=kept.dataset))
    if not loaded.samples or all(each.samples != loaded.samples for each in kept_batches()):
        tell_of_displaced()
    if kept.samples and loaded.samples and len(kept.samples) != len(loaded.samples):
        _odd_sizes.add(len(kept.samples))
    loading.has_fed = loaded.is_fed = True
    loaded.places = kept.places or loaded.places
    loaded.batch, loaded.samples = rebuilt(kept, loaded.iterator, loaded.batch), kept.samples or []
    loaded.fetch = file_lists.just_now()
    file_lists.save_files(loaded.key(), kept.files)
    for name in kept.restore_generators():
        features.tell_of_loss(fact("feeding.generator", name=name[:20]), fact("feeding.other-version"))
    offer.note_given(kept, loaded.batch)


def on_batch(loaded: loading.Loaded) -> None:
    try:
        feed(loaded)
    except Exception as error:
        leave_mark("met")
        features.tell_of_loss("--batch", fact("feeding.failed", error=error_text(error)), is_check=True)


def install() -> None:
    loading.listen(on_batch)
    failures.explainers.append(tell_if_size_may_be_to_blame)
    atexit.register(tell_if_skipped)
    atexit.register(tell_if_edited)
