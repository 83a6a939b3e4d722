#include "virtual_gpu/bundle/draft.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "core/session/folder.h"
#include "core/session/journal.h"
#include "core/support/text.h"
#include "virtual_gpu/bundle/limits.h"

namespace cuwhy::bundle {
namespace {

// Of one process, whose drafts wait unpacked in the temporary folder.
constexpr u64 kMostDraftBytes = 4 * kMostData;

struct Drafts {
  std::mutex mutex;
  std::unordered_set<std::string> identities;
  u64 bytes = 0;
};

std::string drafts_folder() { return fmt::format("{}/{}", session::folder(), kDraftsFolder); }

bool write_pieces(const std::string& path, const std::vector<std::span<const u8>>& pieces) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return false;
  bool written = true;
  for (const auto& piece : pieces)
    written = written && (piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file) == 1);
  return std::fclose(file) == 0 && written;
}

Result<BundleFile> store(Drafts& drafts, const Result<Draft>& draft) {
  if (!draft) return draft.error();
  u64 bytes = 0;
  for (const auto& piece : draft->pieces) bytes += piece.size();
  if (bytes > kMostData) return too_much_data(bytes);
  if (drafts.bytes + bytes > kMostDraftBytes)
    return error("the bundles of one process may hold {} in all", byte_size(kMostDraftBytes));
  const std::string stem =
      fmt::format("{}/{}-{}", drafts_folder(), session::process_name(), drafts.identities.size());
  if (const Result<> written = write_draft(stem, *draft); !written) return written.error();
  drafts.bytes += bytes;
  return BundleFile{.path = stem, .user_bytes = draft->user_bytes};
}

}  // namespace

bool drafts_wanted() {
  static const bool wanted = !session::folder().empty() && access(drafts_folder().c_str(), F_OK) == 0;
  return wanted;
}

void leave_draft(Finding& finding, const std::function<Result<Draft>()>& make) {
  static auto& drafts = *new Drafts;
  const std::lock_guard lock(drafts.mutex);
  if (!drafts.identities.insert(session::running_test() + identity_of(finding)).second) return;
  try {
    const Result<BundleFile> stored = store(drafts, make());
    if (stored) {
      finding.bundle = *stored;
    } else {
      finding.notes.push_back(kNotSaved + stored.error().message);
    }
  } catch (const std::exception& failure) {
    finding.notes.push_back(fmt::format("{}{}", kNotSaved, failure.what()));
  }
}

Result<> write_draft(const std::string& stem, const Draft& draft) {
  const std::span manifest(reinterpret_cast<const u8*>(draft.manifest.data()), draft.manifest.size());
  if (write_pieces(stem + kManifestSuffix, {manifest}) && write_pieces(stem + kDataSuffix, draft.pieces))
    return {};
  const Error failure = error("cannot write in the temporary folder (TMPDIR): {}", std::strerror(errno));
  // The records need the room more.
  unlink((stem + kDataSuffix).c_str());
  return failure;
}

Error too_much_data(u64 bytes) {
  return error("it needs {} of data, and a bundle holds up to {}", byte_size(bytes), byte_size(kMostData));
}

}  // namespace cuwhy::bundle
