#include "report/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <span>

#include "core/support/text.h"

namespace cuwhy::report {
namespace {

// The standard callback would ask a debuginfod server.
int find_no_debuginfo(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
                      char**) {
  return -1;
}

constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = find_no_debuginfo,
                                    .section_address = dwfl_offline_section_address};

std::string text_of(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
  return text != nullptr ? text : "";
}

int number_of(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
  return static_cast<int>(number);
}

std::string path_in(Dwarf_Die* unit, const char* file) {
  if (file == nullptr) return {};
  const std::string folder = text_of(unit, DW_AT_comp_dir);
  return *file == '/' || folder.empty() ? file : folder + '/' + file;
}

Location call_site(Dwarf_Die* unit, Dwarf_Die* inlined) {
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(unit, &files, nullptr) != 0) return {};
  return {path_in(unit, dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), nullptr, nullptr)),
          number_of(inlined, DW_AT_call_line)};
}

// The inlined calls that hold `address`, innermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die* unit, Dwarf_Addr address) {
  Dwarf_Die* scopes = nullptr;
  if (dwarf_getscopes(unit, address, &scopes) <= 0) return {};
  // Past an inlined call these are the scopes of its definition, so ask again for those of the call.
  Dwarf_Die innermost = *scopes;
  std::free(scopes);
  const int count = dwarf_getscopes_die(&innermost, &scopes);
  if (count <= 0) return {};
  std::vector<Dwarf_Die> calls;
  for (Dwarf_Die& scope : std::span(scopes, count)) {
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
  }
  std::free(scopes);
  return calls;
}

}  // namespace

class Symbols::Binary {
 public:
  explicit Binary(const std::string& path) : session_(dwfl_begin(&kCallbacks), dwfl_end) {
    if (!session_) return;
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  // Innermost first, and never empty.
  const std::vector<Location>& locations(u64 address) {
    const auto [known, first] = known_.try_emplace(address);
    if (first) known->second = look_up(address);
    return known->second;
  }

 private:
  // Not through .debug_aranges, which Clang leaves out.
  Dwarf_Die* unit_of(u64 address) const {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = nullptr;
    do {
      unit = dwfl_module_nextcu(module_, unit, &bias);
    } while (unit != nullptr && dwarf_haspc(unit, address) <= 0);
    return unit;
  }

  std::vector<Location> look_up(u64 address) const {
    std::vector<Location> chain(1);
    if (module_ == nullptr) return chain;
    Dwarf_Die* unit = unit_of(address);
    if (Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address) : nullptr) {
      // No column: nvcc rewrites the host code, and those of its copy do not fit the source.
      chain.back().file = path_in(unit, dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &chain.back().line);
      for (Dwarf_Die& call : inlined_calls(unit, address)) {
        chain.back().function = text_of(&call, DW_AT_name);
        chain.push_back(call_site(unit, &call));
      }
    }
    if (const char* symbol = dwfl_module_addrname(module_, address)) chain.back().function = demangle(symbol);
    return chain;
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  Dwfl_Module* module_ = nullptr;
  std::map<u64, std::vector<Location>> known_;
};

Symbols::Symbols() = default;
Symbols::~Symbols() = default;

Stack Symbols::resolve(const Stack& stack) {
  Stack resolved;
  for (const Frame& frame : stack) {
    if (frame.binary.empty() || !frame.location.file.empty()) {
      resolved.push_back(frame);
      continue;
    }
    auto& binary = binaries_[frame.binary];
    if (!binary) binary = std::make_unique<Binary>(frame.binary);
    for (const Location& location : binary->locations(frame.offset)) {
      resolved.push_back({location, frame.binary, frame.offset});
    }
  }
  return resolved;
}

}  // namespace cuwhy::report
