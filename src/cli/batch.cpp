#include "cli/batch.h"

#include <algorithm>
#include <stdexcept>

#include "core/session/folder.h"
#include "core/support/files.h"
#include "virtual_gpu/bundle/draft.h"
#include "virtual_gpu/bundle/manifest.h"

namespace cuwhy::cli {
namespace {

std::string stem_in(const std::string& session_folder) {
  return fmt::format("{}/{}/batch", session_folder, session::kScratchFolder);
}

}  // namespace

Result<bundle::Contents> read_batches(RunRequest& request) {
  const std::string& path = request.batch;
  session::Options& options = request.options;
  const auto refuse = [&](const std::string& reason) {
    return error("--batch: cannot use `{}`: {}", path, reason);
  };
  Result<bundle::Contents> contents = bundle::read_file(path);
  if (!contents) return refuse(contents.error().message);
  const Result<bundle::Summary> saved = bundle::read_summary(contents->manifest);
  if (!saved) return refuse(saved.error().message);
  if (saved->kind != bundle::Kind::Batch)
    return refuse("it holds one call and no batch; give it to `cuwhy replay`");
  if (options.gpus_follow_launcher) options.gpus = std::min(saved->machine.gpus, session::kMostGpus);
  if (!request.names_gpu_memory) options.gpu_memory = saved->machine.gpu_memory;
  if (!request.names_gpu_arch) {
    options.gpu_arch = saved->machine.gpu_arch;
    options.multiprocessors = saved->machine.multiprocessors;
  }
  return contents;
}

void offer_batches(const bundle::Contents& batches, const std::string& session_folder) {
  const Result<> written = bundle::write_draft(stem_in(session_folder), {batches.manifest, {batches.data}});
  if (!written) throw std::runtime_error(written.error().message);
}

std::optional<Unchecked> gap_in_feeding(const std::string& session_folder, bool found_fault) {
  if (exists(stem_in(session_folder) + ".doubted") && !found_fault) {
    return Unchecked{.name = "some of the program's own batches",
                     .reason = "the recorded ones took their place, and the fault was not traced to those",
                     .help = "run without `--batch`"};
  }
  if (exists(stem_in(session_folder) + ".reloaded") && !found_fault) {
    return Unchecked{.name = "the recorded batch as it was",
                     .reason =
                         "a tensor was too large to save or had been edited in place, so it was loaded "
                         "again, and a random transform may have given other values",
                     .help = "run without `--batch`"};
  }
  if (exists(stem_in(session_folder) + ".edited") && !found_fault) {
    return Unchecked{.name = "the recorded batch as it was",
                     .reason = "the program edits it in place, and it may have been saved after that edit",
                     .help = "run without `--batch`"};
  }
  if (exists(stem_in(session_folder) + ".met")) return std::nullopt;
  return Unchecked{
      .name = "--batch",
      .reason = "the program never read from a DataLoader over the data set that was recorded",
      .help = "run the command that was recorded, with all its epochs if they change the data set"};
}

}  // namespace cuwhy::cli
