#pragma once

namespace cuwhy::cli {

// `cuwhy record --self-test`. Returns 0 if each mechanism works on this machine's GPU, and else 1.
int self_test();

}  // namespace cuwhy::cli
