// Values that are no longer current leave the backups of a `file:` store at once, and its disk
// soon.
#include "perigee/v1/executor.pb.h"
#include "tests/durability/calls.h"
#include "tests/support/eventually.h"

namespace perigee {
namespace {

TEST(OldValues, AreInNoBackupAndLeaveTheDisk) {
  constexpr int kRecords = 400;
  const auto secret = [](int key) { return RandomLetters(40, key); };
  const auto secrets_in = [&](const std::string& bytes) {
    std::vector<int> keys;
    for (int key = 0; key < kRecords; ++key) {
      if (bytes.find(secret(key)) != std::string::npos) keys.push_back(key);
    }
    return keys;
  };
  const Scratch files;
  const auto secrets_on_disk = [&] {
    return secrets_in(
        RunProgram({{"find", files.path(), "-type", "f", "-exec", "cat", "{}", "+"}}).out);
  };
  const std::string store = "file:" + files.path();
  CountingServer server(store);
  const auto with_secret = [&](int key) { return fmt::format(R"({{"ssn":"{}"}})", secret(key)); };
  Fill(server.client(), "demo", 0, kRecords, with_secret);
  AwaitJob(server.client(),
           StartJob(server.client(), "'set':'demo','function':'counter.add'").id());

  // Each hundred goes in another way, singly and in a batch, but for the last record.
  const auto apply = [&](const std::string& function, int from, int to) {
    auto request = MessageFrom<v1::BatchApplyRequest>(
        "{'namespace':'test','set':'demo','args':[{'string':'ssn'}],'function':'" + function +
        "'}");
    for (int key = from; key < to; ++key) request.add_keys()->set_int_(key);
    ASSERT_OK(server.client().Call<v1::BatchApplyResponse>("Executor.BatchApply", request));
  };
  apply("counter.forget", 0, 1);
  apply("counter.forget", 1, 100);
  apply("counter.remove", 100, 101);
  apply("counter.remove", 101, 200);
  Fill(server.client(), "demo", 200, 300, [](int /*key*/) { return R"({"ssn":"masked"})"; });
  Fill(server.client(), "demo", 300, kRecords - 1, with_secret, /*ttl=*/1);
  ASSERT_TRUE(Eventually([&] { return ReadSet(server.client(), "demo").size() == 201; }));

  const std::vector<int> kept = {kRecords - 1};
  EXPECT_EQ(secrets_in(RunPerigee({"backup", "--addr", server.process().address(), "-"}).out),
            kept);
  EXPECT_GT(secrets_on_disk().size(), 1);
  // A server erases when it starts, which spares this test a minute.
  server.process().Stop(SIGKILL);
  const CountingServer again(store);
  EXPECT_TRUE(Eventually([&] { return secrets_on_disk() == kept; }));
  EXPECT_EQ(ReadSet(again.client(), "demo").size(), 201);
}

}  // namespace
}  // namespace perigee
