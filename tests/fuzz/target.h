// Fuzz targets. Each feeds arbitrary bytes to a part of Perigee and checks what must hold of the
// outcome. `./dev fuzz` runs them under libFuzzer, and the tests run them briefly without it.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "record/value.h"

namespace perigee::fuzz {

using Texts = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Throws std::logic_error if a property does not hold.
  void (*run)(std::string_view input);
  // Inputs to start from, made of files in the tree.
  Texts (*seeds)();
  // Tokens that the fuzzer would be slow to find.
  Texts (*words)();
};

extern const Target kRecordTarget, kJmesPathTarget, kShellTarget, kPackageTarget, kLuaTarget;
inline constexpr std::array kTargets = {&kRecordTarget, &kJmesPathTarget, &kShellTarget,
                                        &kPackageTarget, &kLuaTarget};

void Require(bool holds, std::string_view property, std::string_view detail = "");
void RequireOk(const absl::Status& status, std::string_view property);
void RequireSame(ValueView actual, ValueView expected, std::string_view property);
// That it is well formed, and in the one encoding that its content has.
void RequireCanonical(ValueView value);
// That a failure has a reason, and a message that gRPC can carry.
void RequireClear(const absl::Status& failure);
// Whether a run ended at a limit, which another run of the same thing need not reach.
bool ReachedLimit(const absl::Status& status);

// The same content, written anew.
Value Rewritten(ValueView value);

// The text before and after the first NUL.
std::pair<std::string_view, std::string_view> SplitAtNul(std::string_view input);

// Paths are from the project's root.
std::string FileText(const std::string& path);
// The pattern's group, wherever it matches in the file. There must be some.
Texts FoundIn(const std::string& path, const std::string& pattern);
// The cases of tests/cases.
std::vector<Value> UdfCases();
// Those between spaces.
Texts Words(std::string_view text);

}  // namespace perigee::fuzz
