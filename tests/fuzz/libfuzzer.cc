// What libFuzzer calls. It leaves flags that start with "--" to us:
//
//   perigee_fuzz --target=NAME [LIBFUZZER_FLAG...]
//   perigee_fuzz --target=NAME --prepare=DIR    writes DIR/seeds/ and DIR/words
//   perigee_fuzz                                lists the targets

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>

#include "tests/fuzz/target.h"

#if defined(__clang__) && FMT_VERSION < 100000
// Debian 12's libfmt has this under the name that GCC gives it, which is not Clang's.
template void fmt::detail::vformat_to(buffer<char>&, string_view, format_args, locale_ref);
#endif

namespace perigee::fuzz {
namespace {

const Target* chosen_target = nullptr;

void Prepare(const Target& target, const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory / "seeds");
  int count = 0;
  for (const std::string& seed : target.seeds()) {
    std::ofstream(directory / "seeds" / std::to_string(++count), std::ios::binary) << seed;
  }
  std::ofstream words(directory / "words");
  for (const std::string& word : target.words()) {
    words << '"';
    for (const uint8_t byte : word) words << fmt::format("\\x{:02x}", byte);
    words << "\"\n";
  }
}

void Start(std::span<char*> args) {
  for (const std::string_view arg : args) {
    for (const Target* target : kTargets) {
      if (arg == fmt::format("--target={}", target->name)) chosen_target = target;
    }
    if (arg.starts_with("--prepare=") && chosen_target != nullptr) {
      Prepare(*chosen_target, arg.substr(arg.find('=') + 1));
      std::exit(0);
    }
  }
  if (chosen_target != nullptr) return;
  if (args.size() > 1) fmt::print(stderr, "No such fuzz target. There are:\n");
  for (const Target* target : kTargets) {
    fmt::print(args.size() > 1 ? stderr : stdout, "{}\n", target->name);
  }
  std::exit(args.size() > 1 ? 2 : 0);
}

}  // namespace
}  // namespace perigee::fuzz

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  perigee::fuzz::Start({*argv, static_cast<size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  perigee::fuzz::chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
