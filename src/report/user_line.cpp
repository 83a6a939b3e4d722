#include "report/user_line.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "core/support/text.h"

namespace cuwhy::report {
namespace {

// Python that nobody edits: the standard library, cuwhy's layer, generated code, and launchers' scripts.
constexpr std::array kPythonMachinery = {
    "*/cuwhy/python/*",       "*/cuwhy-session-*",   "<frozen *",
    "<eval_with_key>*",       "*/bin/pytest",        "*/bin/py.test",
    "*/bin/torchrun",         "*/torchinductor_*/*", "*_propagate_????????.py",
    "*/torch_geometric.*.py",
};
constexpr std::array kStandardLibrary = {"*/lib/python[23].[0-9]*/*", "*/lib64/python[23].[0-9]*/*"};
constexpr std::array kInstalledPackages = {"*/site-packages/*", "*/dist-packages/*",
                                           "*/transformers_modules/*", "*/unsloth_compiled_cache/*",
                                           "*/torch/hub/*"};
constexpr std::array kPyTorch = {"*-packages/torch/*", "*-packages/triton/*"};

constexpr std::array kSystemSources = {
    "/usr/include/*",    "/usr/lib/*",      "/usr/local/cuda*",   "*/targets/*-linux/include/*",
    "*/include/c++/*",   "*/include/cub/*", "*/include/cccl/*",   "*/include/thrust/*",
    "*/include/crt/*",   "*.cudafe1.*",     "*-packages/torch/*", "*-packages/triton/*",
    "*/cuwhy-session-*",
};

bool matches(const std::string& path, std::span<const char* const> patterns) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return fnmatch(pattern, path.c_str(), 0) == 0; });
}

// A toolkit may be installed anywhere, but its headers always lie at or below the runtime's.
bool in_toolkit(std::string path) {
  for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
    path.resize(slash);
    if (path.ends_with("/include") && access((path + "/cuda_runtime_api.h").c_str(), F_OK) == 0) return true;
  }
  return false;
}

bool is_user_source(const Location& place) {
  return place.line > 0 && !matches(place.file, kSystemSources) && !in_toolkit(place.file);
}

// Its stack, if it has one, is a kernel's line and those that it was inlined at.
bool is_in_kernel(const Related& related) {
  return related.role == "other-thread" || related.role == "read" || related.role == "use";
}

bool is_python(const Frame& frame) { return frame.binary.empty() && !frame.location.file.empty(); }

bool is_user_python(const Frame& frame) {
  const std::string& file = frame.location.file;
  return is_python(frame) && !matches(file, kPythonMachinery) && !matches(file, kStandardLibrary) &&
         !matches(file, kInstalledPackages);
}

// torch.compile has rewritten such a frame, and its line is only that of the function's head.
bool calls_compiled_graph(const Stack& stack, size_t depth) {
  return depth >= 2 && stack[depth - 1].location.file.ends_with("/torch/_dynamo/eval_frame.py") &&
         stack[depth - 2].location.file.ends_with("/torch/_functorch/aot_autograd.py");
}

std::vector<Location> user_python_frames(const Stack& stack) {
  std::vector<Location> frames;
  std::vector<Location> compiled;
  for (size_t depth = 0; depth < stack.size(); ++depth) {
    if (!is_user_python(stack[depth])) continue;
    if (calls_compiled_graph(stack, depth)) compiled.push_back(stack[depth].location);
    frames.push_back(stack[depth].location);
  }
  // "<string>" is the user's under `python -c`, and generated code anywhere else.
  const auto has_no_file = [](const Location& place) { return place.file == "<string>"; };
  if (!std::ranges::all_of(frames, has_no_file)) std::erase_if(frames, has_no_file);
  if (frames.size() > 1 && !compiled.empty() && frames.front() == compiled.front())
    frames.erase(frames.begin());
  return frames;
}

std::vector<Location> user_native_frames(const Stack& stack, std::string_view kernel) {
  std::vector<Location> frames;
  std::string_view stub;
  for (const Frame& frame : stack) {
    const std::string& function = frame.location.function;
    // nvcc's stub is called by a host function with the kernel's own name and line.
    const std::string name = stub.empty() ? "" : short_function_name(function);
    // If another kernel launched this one, only the stub has that name, mangled.
    const std::string in_stub = kernel.empty() ? name : std::to_string(name.size()) + name;
    const bool is_wrapper = !stub.empty() && (stub.find(in_stub) != std::string_view::npos ||
                                              name == short_function_name(kernel));
    stub = function.find("__device_stub_") != std::string::npos ? function : std::string_view{};
    if (frame.binary.empty() || !stub.empty() || is_wrapper) continue;
    if (is_user_source(frame.location)) frames.push_back(frame.location);
  }
  return frames;
}

}  // namespace

std::vector<Location> user_frames(const Stack& stack, std::string_view kernel) {
  std::vector<Location> frames = user_python_frames(stack);
  return frames.empty() ? user_native_frames(stack, kernel) : frames;
}

bool is_in_header(const Location& place) {
  return place.file.ends_with(".h") || place.file.ends_with(".hpp") || place.file.ends_with(".cuh");
}

std::optional<Location> kernel_line(const Finding& finding) {
  const auto found = std::ranges::find_if(finding.device_stack, is_user_source);
  return found != finding.device_stack.end() ? std::optional(*found) : std::nullopt;
}

std::optional<Location> blamed_line(const Stack& stack, std::string_view kernel) {
  const std::vector<Location> frames = user_frames(stack, kernel);
  if (!frames.empty()) return frames.front();
  return library_line(stack);
}

std::optional<Location> library_line(const Stack& stack) {
  const auto end = std::ranges::find_if(stack, is_user_python);
  const auto found = std::find_if(stack.begin(), end, [](const Frame& frame) {
    const std::string& file = frame.location.file;
    return is_python(frame) && matches(file, kInstalledPackages) && !matches(file, kPyTorch) &&
           !matches(file, kPythonMachinery);
  });
  return found != end ? std::optional(found->location) : std::nullopt;
}

// Of neighbours that give one value on one line, the earliest stays, since it made that value.
static void locate_trail(std::vector<Step>& trail, Symbols& symbols) {
  constexpr size_t kMostSteps = 12;
  std::vector<Step> kept;
  for (Step& step : trail) {
    if (!step.location) step.location = blamed_line(symbols.resolve(step.stack));
    step.stack.clear();
    if (!step.location) continue;
    step.location->column = step.location->end_column = 0;
    if (!kept.empty() && kept.back().value == step.value &&
        kept.back().location->line == step.location->line &&
        kept.back().location->file == step.location->file)
      kept.pop_back();
    kept.push_back(std::move(step));
  }
  // First go those that only pass a value on.
  for (size_t at = 0; kept.size() > kMostSteps && at + 1 < kept.size();) {
    if (kept[at].value == kept[at + 1].value) {
      kept.erase(kept.begin() + static_cast<i64>(at));
    } else {
      ++at;
    }
  }
  if (kept.size() > kMostSteps) kept.erase(kept.begin() + kMostSteps / 2, kept.end() - kMostSteps / 2);
  trail = std::move(kept);
}

void locate(Finding& finding, Symbols& symbols) {
  finding.stack = symbols.resolve(finding.stack);
  // A launch may be to blame for a bad address, but not for what a kernel's threads do to one another.
  const auto in_kernel = kernel_line(finding);
  const bool is_in_python_kernel =
      in_kernel && in_kernel->file.ends_with(".py") && is_user_python({*in_kernel}) &&
      (finding.code == Code::DataRace || finding.code == Code::BarrierDivergence);
  if (!finding.location && (is_in_python_kernel || user_python_frames(finding.stack).empty()))
    finding.location = in_kernel;
  if (!finding.location && (finding.code == Code::Leak || finding.code == Code::UninitializedRead)) {
    // A helper in a header allocates or copies for many callers.
    const std::vector<Location> frames = user_frames(finding.stack);
    if (const auto caller = std::ranges::find_if_not(frames, is_in_header); caller != frames.end())
      finding.location = *caller;
  }
  if (!finding.location) finding.location = blamed_line(finding.stack, finding.kernel);
  for (Related& related : finding.related) {
    if (is_in_kernel(related) && !related.stack.empty()) {
      const auto own = std::ranges::find_if(related.stack, is_user_source, &Frame::location);
      related.location = (own != related.stack.end() ? *own : related.stack.front()).location;
      related.stack.clear();
    }
    related.stack = symbols.resolve(related.stack);
    if (!related.location) related.location = blamed_line(related.stack);
  }
  for (Cause& cause : finding.causes) {
    for (Evidence& evidence : cause.evidence) {
      if (!evidence.origin) evidence.origin = blamed_line(symbols.resolve(evidence.origin_stack));
      evidence.origin_stack.clear();
    }
  }
  locate_trail(finding.trail, symbols);
}

}  // namespace cuwhy::report
