#include "virtual_gpu/checks/hazard_findings.h"

#include <fmt/core.h>

#include "core/support/text.h"
#include "virtual_gpu/checks/kernel_access.h"
#include "virtual_gpu/checks/kernel_faults.h"
#include "virtual_gpu/engine/lane_mask.h"
#include "virtual_gpu/engine/program.h"
#include "virtual_gpu/engine/windows.h"

namespace cuwhy::checks {
namespace {

using engine::AccessKind;
using engine::kWarpSize;
using engine::LaunchConfig;

// A kernel that lacks one barrier may race at every line after it.
constexpr size_t kMostOfAKind = 8;

std::string thread_text(const LaunchConfig& config, const Site& site) {
  const engine::Dim3 block = engine::coordinates(site.block, config.grid);
  const engine::Dim3 thread = engine::coordinates(site.thread, config.block);
  return fmt::format("block ({},{},{}), thread ({},{},{})", block[0], block[1], block[2], thread[0],
                     thread[1], thread[2]);
}

void relate(Finding& finding, const LaunchConfig& config, const Site& site, std::string role,
            std::string message = {}) {
  Related related{.role = std::move(role), .message = std::move(message)};
  for (Location& line : source_lines(*config.kernel->program, site.position)) {
    related.stack.push_back({.location = std::move(line)});
  }
  if (!related.stack.empty() || !related.message.empty()) finding.related.push_back(std::move(related));
}

std::string origin_text(const Origin& origin) {
  const std::string size = byte_size(origin.size);
  const std::string kernel = short_function_name(demangle(origin.kernel));
  switch (origin.kind) {
    case Origin::Kind::SharedArray:
      return fmt::format("the shared array `{}` ({}) of `{}`", short_function_name(demangle(origin.name)),
                         size, kernel);
    case Origin::Kind::DynamicShared:
      return fmt::format("the dynamic shared memory ({}) of `{}`", size, kernel);
    case Origin::Kind::LocalArrays:
      return fmt::format("the local arrays of `{}`", kernel);
    default:
      return "a device allocation of " + size;
  }
}

std::string_view use_text(Use use) {
  constexpr std::array kUses = {"to compute an address", "to decide a branch",
                                "as an operand of a barrier, a jump or a call", "for a result"};
  return kUses.at(static_cast<size_t>(use));
}

Finding describe_uninitialized(const LaunchConfig& config, const Hazard& hazard) {
  Finding finding = describe_unwritten(
      fmt::format("{} used an uninitialised value {}", actor_of(config), use_text(hazard.use)),
      *hazard.origin, hazard.offset);
  relate(finding, config, hazard.other, "read");
  return finding;
}

std::string_view race_help(const Hazard& hazard, bool is_triton) {
  const Site& site = hazard.site;
  const Site& other = hazard.other;
  if (hazard.reach() == Hazard::Reach::Blocks) {
    if (site.block_scope || other.block_scope)
      return "an atomic for one block (`atomicAdd_block`) is not atomic for the others";
    if (is_triton)
      return "programs run in any order: use atomics, another buffer for the output, or a second launch";
    return "blocks run in any order: use atomics, a second launch, or a flag that is raised only after each "
           "thread that wrote has passed `__threadfence()`";
  }
  if (site.position == other.position && site.access == AccessKind::Write &&
      other.access == AccessKind::Write) {
    return "give each thread an element of its own, or use an atomic";
  }
  if (is_triton) return "put `tl.debug_barrier()` between the two, or write to another buffer";
  if (hazard.reach() == Hazard::Reach::Warps)
    return "put `__syncthreads()` between the two, or use an atomic";
  return "the lanes of a warp need not run in step: put `__syncwarp()` between the two, or use an atomic";
}

void explain_missing_wait(Finding& finding, const Hazard& hazard) {
  constexpr std::array kWaits = {
      "", "`cp.async.wait_group` (`__pipeline_wait_prior`, `cuda::pipeline::consumer_wait`)",
      "`cp.async.bulk.wait_group`", "`wgmma.wait_group`", "a wait at the copy's mbarrier"};
  const char* wait = kWaits.at(static_cast<size_t>(hazard.other.queue));
  finding.notes.emplace_back("a barrier does not wait for asynchronous operations");
  finding.help = {hazard.other.queue == engine::Queue::Mbarrier
                      ? fmt::format("put {} before this access", wait)
                      : fmt::format("commit the group, and put {} in the thread that started it, before the "
                                    "barrier that leads here",
                                    wait)};
  if (hazard.other.queue == engine::Queue::Copies)
    finding.help.emplace_back("if the copy was given a `cuda::barrier`, wait at that");
}

void explain_missing_fence(Finding& finding) {
  finding.notes.emplace_back(
      "bulk copies and `wgmma` see ordinary stores only after a proxy fence, which a barrier is not");
  finding.help = {
      "put `fence.proxy.async` (`cuda::ptx::fence_proxy_async`) between the stores and the barrier"};
}

Finding describe_early_exit(const LaunchConfig& config) {
  return {.code = Code::DataRace,
          .severity = Severity::Warning,
          .message = fmt::format(
              "a block of {} exited while this bulk store could still be reading its shared memory",
              actor_of(config)),
          .help = {
              "commit the group, and end the thread that started it with `cp.async.bulk.wait_group.read 0`"}};
}

void explain_warning(Finding& finding, const Hazard& hazard) {
  finding.severity = Severity::Warning;
  if (hazard.kind == Hazard::Kind::VolatileRace) {
    finding.notes.emplace_back("`volatile` keeps an access in memory, but gives it no order");
    return;
  }
  finding.notes = {
      "a flag orders the two, but the reader polled it without acquiring, so it may still see older data"};
  finding.message.replace(finding.message.rfind(", in no"), std::string::npos,
                          ", after a flag that it did not acquire");
  finding.help = {"read the flag with `cuda::memory_order_acquire`, or put `__threadfence()` after the wait"};
}

Finding describe_race(const LaunchConfig& config, const Hazard& hazard) {
  constexpr std::array kVerbs = {"read", "wrote", "atomically updated"};
  constexpr std::array kWho = {"lane", "warp", "block"};
  const auto verb = [&](const Site& site) { return kVerbs.at(static_cast<size_t>(site.access)); };
  const bool shared = engine::is_in_window(hazard.address);
  const auto owner = shared ? std::nullopt : config.memory->nearest(hazard.address);
  const Object object = owner ? object_for(*owner) : shared_object(config, hazard.address).value_or(Object{});
  const bool both_store = hazard.site.access == AccessKind::Write && hazard.other.access == AccessKind::Write;
  const char* who = kWho.at(static_cast<size_t>(hazard.reach()));
  const BadAccess access(actor_of(config), hazard.site.access, shared ? "shared" : "global", hazard.address,
                         hazard.site.size);
  Finding finding = access.about(Code::DataRace, &object, "");
  finding.message = fmt::format("{} {} bytes of {} that another {} {}{}, in no fixed order", actor_of(config),
                                verb(hazard.site), object.description, who, verb(hazard.other),
                                both_store ? " with another value" : "");
  if (hazard.kind == Hazard::Kind::Unawaited) {
    finding.message = fmt::format("{} {} bytes of {} that an asynchronous {} may still be {}",
                                  actor_of(config), verb(hazard.site), object.description,
                                  hazard.other.queue == engine::Queue::Products ? "product" : "copy",
                                  hazard.other.access == AccessKind::Read ? "reading" : "writing");
  }
  if (hazard.kind == Hazard::Kind::Unfenced) {
    finding.message = fmt::format("{} read bytes of {} asynchronously, with no proxy fence after their store",
                                  actor_of(config), object.description);
  }
  if (owner) add_history(finding, *owner);
  relate(finding, config, hazard.other, "other-thread",
         fmt::format("{} {} them", thread_text(config, hazard.other), verb(hazard.other)));
  finding.notes = {"on a GPU the outcome depends on timing"};
  finding.help = {std::string(race_help(hazard, comes_from_triton(*config.kernel)))};
  if (hazard.kind == Hazard::Kind::Unawaited) explain_missing_wait(finding, hazard);
  if (hazard.kind == Hazard::Kind::Unfenced) explain_missing_fence(finding);
  if (hazard.kind >= Hazard::Kind::VolatileRace) explain_warning(finding, hazard);
  return finding;
}

Finding describe_divergence(const LaunchConfig& config, const Hazard& hazard) {
  Finding finding{
      .code = Code::BarrierDivergence,
      .notes = {"a GPU may hang here, or go on with stale values"},
      .help = {
          "take the mask from `__ballot_sync` before the branch, and pass the same one in all of its lanes"}};
  const std::string actor = actor_of(config);
  const std::string other = thread_text(config, hazard.other);
  const u32 lane = hazard.site.thread % kWarpSize;
  switch (hazard.kind) {
    case Hazard::Kind::DivergentBarrier:
      finding.message = fmt::format("threads of {} waited at different barriers", actor);
      finding.help = {
          "all threads of a block must reach the same `__syncthreads()`: move it out of the branch, or give "
          "the loop the same bound in all"};
      relate(finding, config, hazard.other, "other-thread", other + " waited");
      break;
    case Hazard::Kind::OutsideOwnMask:
      finding.message =
          fmt::format("lane {} of {} joined a warp collective whose mask, {:#010x}, leaves it out", lane,
                      actor, hazard.site.mask);
      break;
    case Hazard::Kind::MasksDiffer:
      finding.message = fmt::format("lanes of {} joined one warp collective with different masks", actor);
      relate(finding, config, hazard.other, "other-thread",
             fmt::format("this thread gave {:#010x}, and {} gave {:#010x}", hazard.site.mask, other,
                         hazard.other.mask));
      break;
    default:
      finding.message = fmt::format("{} shuffled in a value from a lane that took no part, and used it {}",
                                    actor, use_text(hazard.use));
      finding.notes = {"that lane had exited, or was not in the mask, so on a GPU the value is undefined"};
      finding.help = {"keep the whole warp in the shuffle, with a neutral value in the spare lanes"};
      relate(finding, config, hazard.site, "use");
  }
  return finding;
}

Finding describe(const LaunchConfig& config, const Hazard& hazard) {
  Finding finding = hazard.kind == Hazard::Kind::Uninitialized     ? describe_uninitialized(config, hazard)
                    : hazard.kind == Hazard::Kind::ExitBeforeStore ? describe_early_exit(config)
                    : hazard.is_race()                             ? describe_race(config, hazard)
                                                                   : describe_divergence(config, hazard);
  const u32 position = hazard.kind == Hazard::Kind::AbsentLane ? hazard.other.position : hazard.site.position;
  return placed(std::move(finding), config,
                {.position = position, .block = hazard.site.block, .thread = hazard.site.thread});
}

std::string lines_text(const LaunchConfig& config, u32 position) {
  std::string text;
  for (const Location& line : source_lines(*config.kernel->program, position))
    text += fmt::format("{}:{}\n", line.file, line.line);
  return text;
}

}  // namespace

std::vector<Finding> describe_hazards(const LaunchConfig& config, const Hazards& hazards) {
  std::vector<const Hazard*> chosen;
  std::map<Hazard::Kind, std::map<std::pair<std::string, std::string>, size_t>> places;
  for (const auto& [key, hazard] : hazards.all()) {
    auto& of_kind = places[hazard.kind];
    if (of_kind.size() == kMostOfAKind) continue;
    const std::string here = lines_text(config, hazard.site.position);
    const std::string there = lines_text(config, hazard.other.position);
    const auto [known, is_new] = of_kind.try_emplace(std::minmax(here, there), chosen.size());
    if (is_new) chosen.push_back(&hazard);
    if (hazard.reach() > chosen[known->second]->reach()) chosen[known->second] = &hazard;
  }
  std::vector<Finding> findings;
  for (const Hazard* hazard : chosen) findings.push_back(describe(config, *hazard));
  return findings;
}

Finding describe_unwritten(std::string message, const Origin& origin, std::optional<u64> offset) {
  Finding finding{.code = Code::UninitializedRead, .message = std::move(message)};
  finding.memory = offset ? fmt::format("nothing had written byte {} of {}", *offset, origin_text(origin))
                          : "the value comes from unwritten bytes of " + origin_text(origin);
  if (origin.allocated_at) finding.related.push_back({.role = "allocation", .stack = *origin.allocated_at});
  finding.notes = {"on a GPU such memory holds what was there before, which is often zeros at first"};
  finding.help = {origin.kind == Origin::Kind::Allocation
                      ? "clear it first (`torch.zeros` for `torch.empty`, or cudaMemset, whose size is in "
                        "bytes), or write all of it"
                  : origin.kind == Origin::Kind::LocalArrays
                      ? "give the array an initialiser"
                      : "write it first, and wait at a barrier: shared memory starts undefined"};
  return finding;
}

}  // namespace cuwhy::checks
