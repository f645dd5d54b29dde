// The section "The command line".
#include <filesystem>

#include "tests/soak/limits/trial.h"

namespace perigee::soak {
namespace {

// Runs `perigee` with so much memory, and gives "ok" or its errors.
std::string Command(std::vector<std::string> args, size_t memory = Rig::kCap) {
  args.insert(args.begin(), {"prlimit", fmt::format("--data={}", memory), PerigeeProgram()});
  const Finished run = RunProgram({std::move(args)});
  return run.status == 0 ? "ok" : run.err;
}

std::string OverLimit(size_t bytes) { return fmt::format("is over the limit of {} bytes", bytes); }

// A file that is one comment, and takes no room on disk.
std::string LongComment(Rig& rig, const std::string& start, size_t size) {
  std::string path = rig.files.Write("long", start);
  std::filesystem::resize_file(path, size);
  return path;
}

std::string StartsWithAuthFile(Rig& rig, const std::string& text) {
  return Starts({"--auth-file", rig.files.Write("auth", text)});
}

std::string StartsWithToken(Rig& rig, size_t length) {
  return StartsWithAuthFile(rig, "a admin token=" + Repeat("t", length));
}

// With the file that `padded` names grown to `size`.
std::string StartsWithTls(Rig& rig, const std::string& padded, size_t size) {
  const std::string key = rig.files.path() + "/key";
  const std::string certificate = rig.files.path() + "/cert";
  RunProgram({{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=127.0.0.1", "-keyout", key, "-out", certificate}});
  std::string text = rig.files.Read(padded);
  while (text.size() < size) text.append(200, ' ').push_back('\n');
  rig.files.Write(padded, Padded(std::move(text), size));
  return Starts({"--tls-cert", certificate, "--tls-key", key});
}

}  // namespace

std::vector<Trial> CommandTrials() {
  constexpr size_t kGiB = 1024 * kMiB;
  const std::string script = "A script or a case file";
  const std::string credentials = "An auth file, a key or a file of certificates";
  return {
      // A file is read whole, so one that is too large must be refused unread.
      {script, "1 GiB", 2 * kMiB, OverLimit(kGiB),
       [](Rig& rig, size_t n) {
         const std::string path = LongComment(rig, "--", n);
         return Command({"shell", "--addr", rig.server().address(), "-f", path}, kGiB);
       },
       kGiB + 1},
      {script, "1 GiB", 2 * kMiB, OverLimit(kGiB),
       [](Rig& rig, size_t n) {
         rig.files.Write("m.lua", "function f() return 1 end");
         const std::string path = rig.files.Write(
             "long", Padded(R"({"id":"a","file":"m.lua","function":"f","result":1})", 2 * kMiB));
         std::filesystem::resize_file(path, n);
         return Command({"test", path}, kGiB);
       },
       kGiB + 1},
      {"The text of one record for `perigee transform`", "32 MiB", 32 * kMiB, OverLimit(32 * kMiB),
       [](Rig& rig, size_t n) {
         return Command({"transform", "@", rig.files.Write("in", Padded("{", n - 1) + "}\n")});
       }},
      {credentials, "16 MiB", 16 * kMiB, OverLimit(16 * kMiB),
       [](Rig& rig, size_t n) { return StartsWithAuthFile(rig, Padded("#", n, 'x')); }},
      {credentials, "16 MiB", 16 * kMiB, OverLimit(16 * kMiB),
       [](Rig& rig, size_t n) { return StartsWithTls(rig, "key", n); }},
      {credentials, "16 MiB", 16 * kMiB, OverLimit(16 * kMiB),
       [](Rig& rig, size_t n) { return StartsWithTls(rig, "cert", n); }},
      {"A token", "16 to", 16, "token.* 16 ", StartsWithToken, 15},
      {"A token", "to 4,096 characters", 4096, "token.* 4096 ", StartsWithToken},
      {"A line for `perigee import`", "64 MiB", 64 * kMiB, OverLimit(64 * kMiB),
       [](Rig& rig, size_t n) {
         const std::string line = Padded(R"({"key":1,"bins":{"a":1})", n - 1) + "}\n";
         return Command({"import", "test.demo", rig.files.Write("in", line), "--addr",
                         rig.server().address()});
       }},
  };
}

}  // namespace perigee::soak
