#include "inspect/doctor/install/python.h"

#include "core/support/files.h"
#include "core/support/strings.h"
#include "inspect/doctor/install/child.h"

namespace cuwhy::doctor {
namespace {

using namespace std::literals;

constexpr auto kPatience = 60s;
constexpr auto kMark = "\0cuwhy-survey\0"sv;
constexpr const char* kSurvey =
#include "survey.inc"
    ;

void take_record(Python& python, const std::string& kind, const std::string& first,
                 const std::string& second) {
  if (kind == "python") std::tie(python.executable, python.version) = std::tie(first, second);
  if (kind == "torch") std::tie(python.torch.folder, python.torch.version) = std::tie(first, second);
  if (kind == "torch-cuda") std::tie(python.torch.cuda, python.torch.hip) = std::tie(first, second);
  if (kind == "suffix") python.suffixes.push_back(first);
  if (kind == "site") python.sites.push_back(first);
  if (kind == "project") python.projects.push_back(first);
  if (kind == "editable") python.editable[first] = second;
  if (kind == "package") python.packages[first] = second;
  if (kind == "wants-torch") python.wants_torch[first] = second;
  if (kind == "hidden-torch") python.hidden_torches[first] = second;
  if (kind == "overwritten") python.overwritten[first] = second;
}

}  // namespace

Result<Python> survey_python(const std::string& command) {
  const std::string program =
      is_folder(command) && exists(command + "/bin/python") ? command + "/bin/python" : command;
  // -B, since the user's environment must gain no files.
  const Result<std::string> output = Child({program, "-B", "-c", kSurvey}).finish(kPatience);
  if (!output) return error("cannot run `{}` as a Python 3.6 or later: {}", command, output.error().message);
  const size_t begin = output->find(kMark);
  const size_t end = output->rfind(kMark);
  if (begin == end || end < begin + kMark.size()) return error("`{}` is not a Python interpreter", command);
  const std::vector<std::string> fields =
      split(std::string_view(*output).substr(0, end).substr(begin + kMark.size()), "\0"sv);
  Python python;
  for (size_t at = 0; at + 2 < fields.size(); at += 3)
    take_record(python, fields[at], fields[at + 1], fields[at + 2]);
  // Its own file is right where a second install has left its metadata behind.
  if (!python.torch.folder.empty()) python.packages["torch"] = python.torch.version;
  return python;
}

}  // namespace cuwhy::doctor
