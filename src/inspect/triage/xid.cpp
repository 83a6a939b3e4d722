#include "inspect/triage/xid.h"

#include <algorithm>

#include "report/unicode.h"

namespace cuwhy::triage {
namespace {

constexpr size_t kMostXids = 1024;
constexpr size_t kRecent = 32;

u64 from_hex(const std::string& digits) { return digits.empty() ? 0 : std::stoull(digits, nullptr, 16); }

std::optional<PciAddress> address_of(std::string_view text) {
  static const Pattern parts(R"((?i) *(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}):([0-9a-f]{2}))");
  std::string domain;
  std::string bus;
  std::string device;
  if (!parts.starts(text, &domain, &bus, &device)) return std::nullopt;
  return from_hex(domain) << 16 | from_hex(bus) << 8 | from_hex(device);
}

// One fault gives a line for each multiprocessor.
bool repeats(const Xid& later, const Xid& earlier) {
  if (later.number != earlier.number || later.gpu != earlier.gpu || later.pid != earlier.pid) return false;
  if (later.sighting.message != earlier.sighting.message) return false;
  const auto gap = later.time && earlier.time ? seconds_between(*earlier.time, *later.time) : std::nullopt;
  return gap ? std::abs(*gap) < kMinute : later.time.has_value() == earlier.time.has_value();
}

}  // namespace

void add_xid(std::deque<Xid>& xids, Sighting sighting) {
  static const Pattern head(R"(Xid\s*\((?:PCI:)?([^)]+)\):\s*(\d+))");
  static const Pattern process(
      R"(^[^,]*,\s*pid=(?:(\d{1,9})|'?<unknown>'?)(?:,\s*name=([^,<&\r\n]{1,16}),)?)");
  constexpr size_t kPrefixReach = 120;
  Xid xid;
  if (!head.starts(sighting.text.after, &xid.bus, &xid.number)) return;
  xid.bus = report::printable(xid.bus);
  xid.gpu = address_of(xid.bus);
  if (std::string pid; process.starts(first_line(sighting.text.after, kPrefixReach), &pid, &xid.process)) {
    if (!pid.empty() && std::stoi(pid) != 0) xid.pid = std::stoi(pid);
    xid.process = report::printable(xid.process);
  }
  xid.time = timestamp_in(last_line(sighting.text.before, kPrefixReach));
  const bool is_nonfatal =
      first_line(sighting.text.after, 2 * kPrefixReach).find("Nonfatal") != std::string_view::npos;
  sighting.message = &tables().xid_numbered(xid.number, is_nonfatal);
  xid.sighting = std::move(sighting);
  const auto recent = xids.end() - static_cast<i64>(std::min(xids.size(), kRecent));
  if (std::any_of(recent, xids.end(), [&](const Xid& earlier) { return repeats(xid, earlier); })) return;
  if (xids.size() == kMostXids) xids.pop_front();
  xids.push_back(std::move(xid));
}

void add_named_gpus(std::set<PciAddress>& gpus, std::string_view after) {
  static const Pattern spelled(R"((?i)[ :=]+([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}))");
  // NCCL prints the address as one number, with the function as its last digit.
  static const Pattern packed(R"( ([0-9a-f]{4,13})\b)");
  static const Pattern table(R"( +Disp\.A)");
  static const Pattern cell(R"(\| +([0-9A-F]{8}:[0-9A-F]{2}:[0-9A-F]{2})\.\d )");
  std::string text;
  if (spelled.starts(after, &text)) {
    gpus.insert(address_of(text).value_or(0));
  } else if (packed.starts(after, &text)) {
    gpus.insert(from_hex(text) >> 4);
  } else if (table.starts(after)) {
    while (cell.take_from(after, &text)) gpus.insert(address_of(text).value_or(0));
  }
}

}  // namespace cuwhy::triage
