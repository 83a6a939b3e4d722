"""What happens when a recorded process imports PyTorch. Its allocator and cuDNN stay as they are."""

from __future__ import annotations

import atexit
import os
from importlib import import_module

from cuwhy.boot import recorded_frames
from cuwhy.boot.under_run import has_cuda
from cuwhy.compat.features import feature
from cuwhy.native.facts import fact


def install() -> None:
    if not has_cuda():
        return
    with feature(fact("feature.batches")):
        import_module("cuwhy.bundles.batches").install()
    with feature(fact("feature.preconditions")):
        import_module("cuwhy.ops.observers.announce").install()
    with feature(fact("feature.operator-names")):
        import_module("cuwhy.compat.cuda").after_start(on_cuda_start)


def on_cuda_start() -> None:
    recorded_frames.install()
    with feature(fact("feature.operator-names")):
        from cuwhy.compat import cuda
        from cuwhy.native import recorder

        recorder.start()
        atexit.register(recorder.finish)
        recorder.name_operators("\n".join(cuda.operator_names()).encode())
    with feature(fact("feature.backward-lines")):
        import_module("cuwhy.compat.autograd").follow_engine(import_module("cuwhy.native.recorder"))
    if os.environ.get("CUWHY_CAPTURE"):
        with feature("--capture"):
            import_module("cuwhy.ops.observers.capture").install()
