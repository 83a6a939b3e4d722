// One thing that went wrong in a recorded process, and the words that all such findings share.
#pragma once

#include "inspect/recording/snapshot.h"

namespace cuwhy::recorder {

struct Verdict {
  Finding finding;
  i64 time = 0;  // 0 if nothing told of it.
  u64 step = 0;  // 0 if it is unknown, or came before the first batch.
  size_t lane = 0;
  const BrokenRule* rule = nullptr;  // In the snapshot. It explains the finding, once it is put in words.
  bool hides_kernel = false;         // The fault is in work whose kernels the recorder cannot tell apart.
  bool is_in_graph = false;
};

// Gives the finding the place's kernel, operator and stacks.
void place_at(Finding& finding, const Place& place);

// "kernel `gather_rows`", "the library call `cublasSgemm_v2` during operator `aten::mm`".
std::string title_of(const Place& place);
std::string in_operator(const Place& place);

// "it was launch 3 of 7, on the default stream of GPU 0, with grid ..."
std::string launch_text(const Snapshot& snapshot, const Launch& launch, Kind kind);

// `wording` has a {} for the work at that site.
void relate(Finding& finding, const Snapshot& snapshot, Text site, const char* role,
            fmt::format_string<std::string> wording);

bool same_lines(const Stack& one, const Stack& other);

}  // namespace cuwhy::recorder
