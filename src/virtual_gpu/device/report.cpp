#include "virtual_gpu/device/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/session/journal.h"
#include "core/support/text.h"
#include "preload/python_frames/annotate.h"
#include "preload/python_frames/context.h"
#include "preload/python_frames/forward_lines.h"
#include "report/wording/tensors.h"
#include "virtual_gpu/checks/placement.h"
#include "virtual_gpu/device/call_site.h"
#include "virtual_gpu/device/dry_call.h"
#include "virtual_gpu/device/machine.h"
#include "virtual_gpu/device/work/nan_origins.h"

namespace cuwhy::device {
namespace {

struct Refusal {
  Status status = Status::Success;
  Finding finding;
  u64 entry = 0;
  // By their entries, this and earlier launches that the program has not heard of.
  std::map<u64, Status> untold;
};

// Never destroyed: static destructors make CUDA calls after the thread's own objects are gone.
thread_local Refusal* last_refusal = nullptr;

struct Unannotated {
  Finding finding;
  bool is_in_graph;
};

thread_local std::vector<Unannotated> awaiting_python;

void explain_for_graph(Finding& finding) {
  if (finding.code == Code::StreamRace) {
    finding.notes.emplace_back("this is a node of a graph, whose branches run side by side as streams do");
    finding.help.emplace_back("in a graph that is built by hand, make one node depend on the other");
  }
  if (finding.code != Code::UseAfterFree ||
      std::ranges::count(finding.causes, CauseId::StreamLifetime, &Cause::id) > 0)
    return;
  finding.causes = {
      {.id = CauseId::StreamLifetime,
       .confidence = Confidence::Proved,
       .message = "a graph replays the addresses that it captured, and does not keep that memory alive"}};
  finding.help = {"keep what the graph uses for as long as it is replayed, and change it only in place"};
  if (python::can_annotate() && machine().gpus.size() > 1)
    finding.help.emplace_back(
        "a graph's pool keeps its temporaries only on the capturing GPU: allocate the others before the "
        "capture");
}

}  // namespace

void add_site(Finding& finding) {
  if (const SharedStack stack = current_stack()) finding.stack = *stack;
  if (const CallSite* submitted = this_thread().work_site) {
    if (submitted->in_graph) explain_for_graph(finding);
    return;
  }
  if (finding.kernel.empty()) finding.kernel = demangle(this_thread().kernel);
  python::Operator running = python::current_operator();
  finding.operator_name = std::move(running.name);
  finding.phase = std::move(running.phase);
}

void describe_allocation(Finding& finding, u64 address) {
  const auto allocation = machine().memory.nearest(address);
  if (!allocation) return;
  finding.memory = checks::object_for(*allocation).description;
  checks::add_history(finding, *allocation);
}

void report(Finding finding, const std::function<void(Finding&)>& once_placed) {
  add_site(finding);
  python::add_forward_line(finding);
  if (once_placed) once_placed(finding);
  // Queued work may run long after its call, and on a thread of ours.
  if (!finding.kernel.empty() && finding.severity == Severity::Error && !this_thread().runs_queued_work &&
      python::can_annotate()) {
    awaiting_python.push_back({std::move(finding), this_thread().work_site != nullptr});
  } else {
    session::log(finding);
  }
}

void finish_reports() {
  name_modules_of_new_origins();
  if (awaiting_python.empty()) return;
  for (auto& [finding, is_in_graph] : std::exchange(awaiting_python, {})) {
    wording::name_tensors(finding, python::ask_about_tensors(finding, is_in_graph));
    session::log(finding);
  }
}

Status refuse(Status status, Finding finding) {
  add_site(finding);
  finding.severity = Severity::Note;
  if (last_refusal == nullptr) last_refusal = new Refusal;
  last_refusal->entry = session::log(finding, /*survivable=*/true);
  last_refusal->status = status;
  last_refusal->finding = std::move(finding);
  return status;
}

Status refuse_argument(const std::string& complaint, Status status) {
  return refuse(status,
                {.code = Code::BadArgument, .message = fmt::format("{} {}", this_thread().call, complaint)});
}

Status check_flags(unsigned flags, unsigned known) {
  return (flags & ~known) == 0 ? Status::Success
                               : refuse_argument(fmt::format("was given unknown flags {:#x}", flags));
}

Status restate_refusal(Status status) {
  if (const auto untold = last_refusal->untold.find(last_refusal->entry);
      untold != last_refusal->untold.end())
    untold->second = status;
  return last_refusal->status = status;
}

void await_question() {
  session::note_told(last_refusal->entry, false);
  last_refusal->untold[last_refusal->entry] = last_refusal->status;
}

void recall_refusal(Status status) {
  if (!failed(status) || last_refusal == nullptr) return;
  const std::map<u64, Status> untold = std::exchange(last_refusal->untold, {});
  // A later call's error may have taken the place of theirs.
  if (std::ranges::any_of(untold, [status](const auto& launch) { return launch.second == status; })) {
    for (const auto& launch : untold) session::note_told(launch.first, true);
  }
  if (last_refusal->status != status) return;
  last_refusal->status = Status::Success;
  last_refusal->finding.count = 0;
  session::log(last_refusal->finding, /*survivable=*/true);
}

bool writes_memory(std::string_view call) {
  constexpr std::array kParts = {"Launch", "Memcpy", "Memset", "Graph",
                                 "Link",   "Write",  "cublas", "cusparse"};
  return std::ranges::any_of(kParts,
                             [&](const char* part) { return call.find(part) != std::string_view::npos; });
}

Status unsupported(const std::string& what, std::string help) {
  if (is_dry()) return stop_dry_call();
  session::log(Unchecked{.name = this_thread().call,
                         .reason = fmt::format("the virtual device does not support it {}", what),
                         .help = std::move(help),
                         .skipped_work = writes_memory(this_thread().call)});
  return Status::NotSupported;
}

}  // namespace cuwhy::device
