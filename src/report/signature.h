// Tells a report that cuwhy wrote, in any version and format, from all other files.
#pragma once

#include <string>

namespace cuwhy::report {

// False if it cannot be read, and for a Markdown or HTML report that someone has added to. Another run with
// the same path may just have removed it.
bool is_report_or_gone(const std::string& path);

}  // namespace cuwhy::report
