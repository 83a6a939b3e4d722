// What was not checked or not saved, and why.

#include <array>

#include "report/wording/phrases.h"

namespace cuwhy::wording {
namespace {

constexpr auto kCoveragePhrases = std::to_array<Phrase>({
    {"unchecked.because", "{name}: {reason}"},
    {"feature.lacks-name", "this version has no `{name}`, which cuwhy needs for that"},
    {"feature.failed", "cuwhy went on without, after {error}"},
    {"feature.report-it", "please report this, with the library's version"},
    {"feature.operators", "host operators and preconditions"},
    {"feature.dry-calls", "the devices, types, launch limits and scratch memory of host operators"},
    {"feature.preconditions", "the preconditions"},
    {"feature.library-operators", "the CPU implementations of libraries' operators"},
    {"feature.recurrent", "cuDNN's rules for RNNs"},
    {"feature.collectives", "the collectives"},
    {"feature.nccl", "NCCL's rules"},
    {"feature.cudnn", "switching cuDNN off"},
    {"feature.frames", "Python frames"},
    {"feature.operator-names", "the operators' names"},
    {"feature.forward-lines", "the forward lines of faults in the backward pass"},
    {"feature.backward-lines", "the lines of the backward pass"},
    {"feature.tensor-names", "the names of kernels' tensors"},
    {"feature.refusals", "the causes of PyTorch's own errors"},
    {"feature.samples", "the samples and files of bad values"},
    {"feature.batches", "the batches"},
    {"feature.children", "the exceptions of child processes"},
    {"feature.untraced", "hiding from `torch.compile`"},
    {"frames.unreadable",
     "this interpreter's frames could not be read, so faults in kernels show native frames only"},
    {"frames.use-cpython", "use a standard build of CPython 3.7 to 3.14"},
    {"cudnn.off", "switched off, so other implementations ran in its place"},
    {"host.too-old", "needs PyTorch 2.0 or later, so operators ran as kernels"},
    {"host.refused", "its CPU implementation refused a call that CUDA would launch: {error}"},
    {"host.use-kernels",
     "if that names a bad value, fix it; otherwise use a PyTorch with PTX, such as conda-forge's"},
    {"allocator.replaced",
     "that needs PyTorch's caching allocator, which cuwhy replaces to get exact bounds"},
    {"allocator.avoid", "leave this call out while checking; send tensors between processes on the CPU"},
    {"graph.no-preconditions", "its preconditions are not checked in a CUDA graph"},
    {"graph.cannot-capture", "runs on the host, and cannot be captured in a CUDA graph with these arguments"},
    {"graph.replay-failed", "failed when a CUDA graph was replayed: {error}"},
    {"cupy.bounds", "the bounds of CuPy's arrays"},
    {"cupy.pooled", "they share the blocks of a memory pool, where an overrun goes unseen"},
    {"cupy.leave-out-pool", "while checking, leave out the call that makes a `MemoryPool` the allocator"},
    {"nccl.too-old", "this PyTorch is too old for cuwhy to see its collectives, so Gloo's rules applied"},
    {"nccl.factor-unknown", "this PyTorch does not tell the factor of a PREMUL_SUM"},
    {"nccl.avoid-factor", "use a newer PyTorch, or SUM and a multiplication"},
    {"nccl.called-directly", "calls NCCL directly, which the virtual device cannot run"},
    {"nccl.use-groups", "use torch.distributed or torch.cuda.comm"},
    {"feeding.unsaved-tensors", "tensors that were not saved come from another batch"},
    {"feeding.failed", "a batch could not be fed: {error}"},
    {"feeding.generator", "the state of the generator `{name}`"},
    {"feeding.other-version", "it does not suit this version"},
    {"capture.too-old", "capturing an operator needs PyTorch 2.0 or later"},
    {"capture.no-tensors", "it takes no tensors, or chooses its own device"},
    {"bundle", "the bundle"},
    {"bundle.not-saved", "no bundle was saved: {reason}"},
    {"bundle.layout", "a bundle cannot hold a tensor whose layout is {layout}"},
    {"bundle.too-many-elements", "a bundle cannot hold a tensor of more than {count} elements"},
    {"bundle.too-many-bytes", "its tensors have more than the 1 GiB that a bundle holds"},
    {"bundle.no-addresses", "a bundle keeps a tensor's values, and not its alignment"},
    {"bundle.needs-pytorch",
     "an operator's bundle needs a Python with PyTorch, which --python names; `{python}` cannot import it: "
     "{error}"},
    {"bundle.malformed", "its arguments are malformed, or do not suit this PyTorch: {error}"},
    {"bundle.unknown-kind", "it has an argument of the unknown kind `{kind}`"},
    {"bundle.unknown-type", "this PyTorch has no type `{dtype}`"},
    {"bundle.tensor-too-large", "it has a tensor that is larger than its data, or than a bundle may hold"},
    {"bundle.tensor-outside", "it has a tensor that lies outside its data"},
    {"bundle.no-rule", "cuwhy has no precondition for `{operator}` with these arguments"},
});

}  // namespace

std::span<const Phrase> coverage_phrases() { return kCoveragePhrases; }

}  // namespace cuwhy::wording
