#include "tests/durability/calls.h"

#include "perigee/v1/records.pb.h"

namespace perigee {
namespace {

constexpr char kAddingModule[] = R"(
function add(rec)
  rec.n = (rec.n or 0) + 1
  if aerospike:exists(rec) then aerospike:update(rec) else aerospike:create(rec) end
  return rec.n
end
function remove(rec) aerospike:remove(rec) end
function forget(rec, bin) rec[bin] = nil; aerospike:update(rec) end)";

std::vector<std::string> CountingFlags(const Scratch& files, const std::string& store,
                                       std::vector<std::string> flags) {
  flags.insert(flags.end(),
               {"--store", store, "--register", files.Write("counter.lua", kAddingModule)});
  return flags;
}

}  // namespace

std::string RefusalOf(const std::string& store, std::vector<std::string> program) {
  program.insert(program.end(), {"serve", "--listen", "127.0.0.1:0", "--store", store});
  Process server({program});
  try {
    server.Await("listening on ");
    return "";
  } catch (const std::runtime_error&) {
    const Finished ended = server.Wait();
    EXPECT_EQ(ended.status, 1);
    return ended.err;
  }
}

CountingServer::CountingServer(const std::string& store, std::vector<std::string> flags)
    : server_(CountingFlags(files_, store, std::move(flags))), client_(server_.address()) {}

std::string CountingServer::Call(std::string_view method, std::string_view request) const {
  return CallJson(client_, method, request);
}

std::string CountingServer::Add(int key, const std::string& idempotency_key) const {
  return Call("Executor.Apply",
              fmt::format("{{'function':'counter.add','namespace':'test','set':'demo',"
                          "'key':{{'int':{}}},'options':{{'idempotency_key':'{}'}}}}",
                          key, idempotency_key));
}

std::string CountingServer::Number(int key) const {
  const auto reply = client_.Call<v1::RecordResult>(
      "Records.Get", MessageFrom<v1::GetRequest>(fmt::format(
                         "{{'namespace':'test','set':'demo','key':{{'int':{}}}}}", key)));
  if (ReasonOf(reply.status()) == "RECORD_NOT_FOUND") return "0";
  return reply.ok() ? std::to_string(reply->record().bins().at("n").int_())
                    : Describe(reply.status());
}

std::string RandomLetters(size_t length, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::string letters(length, ' ');
  for (char& letter : letters)
    letter = static_cast<char>((random() % 2 == 0 ? 'a' : 'A') + random() % 26);
  return letters;
}

}  // namespace perigee
