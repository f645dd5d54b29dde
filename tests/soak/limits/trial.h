// Trying a limit of docs/limits.md on the real program.
#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/soak/memory.h"
#include "tests/support/process.h"
#include "tests/support/service.h"

namespace perigee::soak {

inline constexpr size_t kKiB = 1024;

// A server for one attempt, set up as in a container of kMemory. It starts when it is first used.
// The methods that return text give "ok" or "REASON: message", and the others throw.
class Rig {
 public:
  static constexpr size_t kMemory = 1024 * kMiB;
  // The kernel's cap also counts what is never touched, such as most of each thread's stack.
  static constexpr size_t kCap = 2 * kMemory;

  // To be set before the start. By default a busy machine cannot trip the time limit.
  std::vector<std::string> flags;
  std::vector<std::string> environment = {"PERIGEE_TIME_LIMIT=1h"};
  Scratch files;

  ServerProcess& server();
  const Client& client();
  bool started() const { return server_.has_value(); }

  // A batch's outcome is that of its first record that failed.
  std::string Call(std::string_view method, const google::protobuf::Message& request);
  std::string Call(std::string_view method, std::string_view request_json);
  std::string Register(const std::string& name, const std::string& source);
  // Makes `body` the function m.f(rec, n).
  void Define(const std::string& body);
  // Runs that on a record from the request.
  std::string RunLua(const std::string& body, size_t n);
  // On one input.
  std::string Evaluate(const std::string& expression, const std::string& input_json = "0");

  size_t Metric(const std::string& name) { return server().Metric(name); }

 private:
  std::optional<ServerProcess> server_;
  std::optional<Client> client_;
};

struct Trial {
  std::string row;     // The first cell of its row.
  std::string stated;  // What the second cell must hold.
  // The attempt's outcome is "ok" for `within`, and matches `refusal` for `beyond`.
  size_t within;
  std::string refusal;
  std::function<std::string(Rig&, size_t)> attempt;
  size_t beyond = within + 1;
  // What is too slow for the short form.
  enum class Slow : uint8_t { kNeither, kWithin, kBoth } slow = Slow::kNeither;
};

std::vector<Trial> DataTrials();
std::vector<Trial> RequestTrials();
std::vector<Trial> CodeTrials();
std::vector<Trial> ExpressionTrials();
std::vector<Trial> FunctionTrials();
std::vector<Trial> JobTrials();
std::vector<Trial> CommandTrials();

// Refusals. The message must hold the number.
std::string Names(const std::string& reason, size_t limit);
inline std::string Exceeds(size_t limit) { return Names("LIMIT_EXCEEDED", limit); }
// For limits that cut instead of refusing: an outcome, and its refusal.
std::string Kept(size_t kept, size_t of);
inline std::string CutTo(size_t limit) { return "^" + Kept(limit, 0) + "$"; }

// Whether a server starts with these flags: "ok", or what it says.
std::string Starts(const std::vector<std::string>& flags);

// Throws unless the outcome is "ok".
void Require(const std::string& outcome);

std::string Repeat(std::string_view text, size_t times);
// `pattern` for each number from 0, which takes the place of any "#".
std::string Numbered(std::string_view pattern, size_t count, std::string_view between = ",");
// `text` and as many of `filler` as make `size` bytes.
std::string Padded(std::string text, size_t size, char filler = ' ');

// Grows `field` of `message` until that has `size` bytes on the wire.
void PadTo(size_t size, const google::protobuf::Message& message, std::string& field);

}  // namespace perigee::soak
