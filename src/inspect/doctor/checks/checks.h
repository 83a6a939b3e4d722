// The checks, each in a file of its own.
#pragma once

#include "core/knowledge/version.h"
#include "inspect/doctor/checks/findings.h"
#include "inspect/doctor/install/install.h"
#include "inspect/doctor/install/machine.h"

namespace cuwhy::doctor {

// Whether the driver starts, and is new enough for each runtime.
void check_driver(const Install& install, const Driver& driver, Findings& findings);

// Whether each library has code for each GPU, and PTX that the driver can compile.
void check_architectures(const Install& install, const Driver& driver, Findings& findings);

// Libraries, symbols and symbol versions that are needed and not there.
void check_linking(const Install& install, Findings& findings);

// Two copies of a library in a process, or one in place of the environment's own.
void check_copies(const Install& install, Findings& findings);

// Statics whose guard two libraries share, while each has its own value.
void check_guards(const Install& install, Findings& findings);

// The CUDA release that extensions were, and would be, compiled with.
void check_toolkits(const Install& install, const std::optional<Compiler>& compiler, Findings& findings);

// What versions and metadata alone tell.
void check_packages(const Install& install, const knowledge::Versions& versions, Findings& findings);

// What `cuwhy run` can check here.
void describe_coverage(const Install& install, Findings& findings);

}  // namespace cuwhy::doctor
