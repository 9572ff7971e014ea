// libFuzzer's entry points. TROUPE_FUZZ_TARGET names the target, whose seeds are first written into
// the folder TROUPE_FUZZ_CORPUS.

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include <fmt/core.h>

#include "test/fuzz/targets/target.hpp"

namespace {

const troupe::fuzz::target* chosen = nullptr; // NOLINT(*-non-const-global-variables)

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("TROUPE_FUZZ_TARGET");
  for (const troupe::fuzz::target* each : troupe::fuzz::targets) {
    chosen = name != nullptr && each->name == name ? each : chosen;
  }
  if (chosen == nullptr) {
    fmt::print(stderr, "TROUPE_FUZZ_TARGET names no file of test/fuzz/targets\n");
    std::exit(2);
  }
  if (const char* corpus = std::getenv("TROUPE_FUZZ_CORPUS")) {
    for (std::size_t index = 0; const std::string& seed : chosen->seeds()) {
      std::ofstream(fmt::format("{}/seed-{}", corpus, index++), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen->feed({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
