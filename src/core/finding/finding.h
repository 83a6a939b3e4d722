// A finding is data: every check fills this record, and only renderers print.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/finding/catalogue.h"
#include "core/finding/stack.h"
#include "core/support/integers.h"

namespace cuwhy {

enum class Severity : u8 { Error, Warning, Note };
enum class Confidence : u8 { Proved, Likely, Possible };

inline constexpr auto kSeverityNames = std::to_array<std::string_view>({"error", "warning", "note"});
inline constexpr auto kConfidenceNames = std::to_array<std::string_view>({"proved", "likely", "possible"});

std::string_view name_of(Severity severity);
std::string_view name_of(Confidence confidence);

struct Access {
  std::string kind;   // "read", "write" or "atomic".
  std::string space;  // "global", "shared", "local", "constant" or "param".
  u64 size = 0;
  u64 address = 0;
  std::optional<i64> offset;  // From the start of the allocation.
  std::optional<u64> allocation_size;
  // For naming its tensor, in the process that found the fault:
  std::string object;                  // What the finding calls the allocation, if that has no name.
  std::optional<u64> buffer_elements;  // Of the size by which the kernel's index counts.
};

struct Threads {
  std::array<u32, 3> block{};
  std::array<u32, 3> thread{};
  u64 count = 1;  // Those of the block that failed at the same instruction.
};

struct Related {
  std::string role;  // Such as "allocation" or "free"; the report's schema lists them.
  std::optional<Location> location;
  Stack stack;
  std::string message;  // What lies there, if the role does not say it all: "2.00 GiB in 3 allocations".
};

struct Evidence {
  std::string tensor;
  std::vector<i64> index;
  std::string value;
  std::optional<Location> origin;
  std::string sample;
  std::vector<std::string> files;
  Stack origin_stack;  // Gives `origin` when the records are merged.
  // Of a value that a kernel loaded: where it lies, and its type as the kernel read it ("s64", "f32").
  std::optional<u64> address;
  std::string type;
  u64 line = 0;            // In the first of `files`, from 1; 0 if it is unknown.
  std::optional<u64> row;  // Of a table that has no lines, from 0.
  std::string column;
};

// One piece of work on a bad value's way to the fault.
struct Step {
  std::optional<Location> location;
  Stack stack;  // Gives `location` when the records are merged.
  std::string operator_name;
  std::string kernel;
  std::string module;
  std::string tensor;
  std::string value;  // That it gave.
};

struct Cause {
  CauseId id{};
  Confidence confidence = Confidence::Possible;
  std::string message;
  std::vector<Evidence> evidence;
};

// The file that `cuwhy replay` reproduces a finding from. In a record, it is the draft in the session.
struct BundleFile {
  std::string path;
  u64 size = 0;
  u64 user_bytes = 0;  // Of the program's memory or tensors, before compression.
  bool can_be_replayed = true;
  std::string python{};  // For an operator's replay, if the default may lack PyTorch.
};

struct Finding {
  Code code{};
  Severity severity = Severity::Error;
  std::string message;
  std::optional<Location> location;  // The user's line, chosen when the records are merged.
  Stack stack;
  // The faulting line in the kernel, then the lines that it was inlined at, innermost first.
  std::vector<Location> device_stack;
  std::string kernel;   // Demangled, in full.
  std::string library;  // The binary that holds the kernel.
  std::string operator_name;
  std::string phase;  // "forward" or "backward".
  std::optional<int> rank;
  std::optional<Access> access;
  std::optional<Threads> threads;
  std::string memory;  // Where the address lies: "0 bytes after a 4000-byte device allocation".
  std::vector<Related> related;
  std::vector<Cause> causes;
  std::vector<Step> trail;  // Back from the fault.
  std::vector<std::string> notes;
  std::vector<std::string> help;
  u64 count = 1;
  std::string test;  // The pytest test that was running.
  std::optional<BundleFile> bundle;
  std::string error;               // The enum name of a CUDA error, such as "cudaErrorIllegalAddress".
  std::vector<std::string> quote;  // The lines of a log that show it.
};

// Work that was not checked. If it was not even executed, the run cannot be called clean.
struct Unchecked {
  std::string name;
  std::string reason;
  std::string help;
  bool executed = false;
  u64 count = 1;
  bool skipped_work = false;  // Memory may lack what it would have written.
};

// Equal for the repeats of one finding: the same fault at the same place, whatever the addresses and values.
std::string identity_of(const Finding& finding);
std::string identity_of(const Unchecked& unchecked);

}  // namespace cuwhy
