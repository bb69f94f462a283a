// libFuzzer's entry. $WEIR_SUBJECT names the parser; without it, this prints the names.

#include <fmt/core.h>

#include <cstdlib>

#include "messages/base/file.hpp"
#include "sim/fuzz/parser_trial.hpp"

namespace {

const weir::fuzz::Subject* chosen = nullptr;

}  // namespace

/// Puts the samples into the corpus, which is the first argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const char* name = std::getenv("WEIR_SUBJECT");
  for (const weir::fuzz::Subject& subject : weir::fuzz::subjects()) {
    if (name == nullptr) fmt::print("{}\n", subject.name);
    if (name != nullptr && subject.name == name) chosen = &subject;
  }
  if (chosen == nullptr || *argc < 2) std::exit(name == nullptr ? 0 : 2);
  for (size_t i = 0; i < chosen->samples.size(); ++i)
    std::ignore =
        weir::replace_file(fmt::format("{}/sample-{}", (*argv)[1], i), chosen->samples[i]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string broken = weir::fuzz::try_parser(*chosen, {data, size});
  if (broken.empty()) return 0;
  fmt::print(stderr, "broken: {}\n", broken);
  std::abort();
}
