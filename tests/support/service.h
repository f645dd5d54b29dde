// Calling a real server in tests, with requests and replies written as JSON.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "service/server.h"
#include "tests/support/values.h"

namespace perigee {

// Calls a method with a request in Protobuf's JSON form, where ' may stand for ". Returns the reply
// in that form, compact, with its keys in order and ' for "; or "REASON: message".
std::string CallJson(const Client& client, std::string_view method, std::string_view request,
                     Client::Timeout timeout = {});

std::unique_ptr<google::protobuf::Message> NewMessage(const google::protobuf::Descriptor* type);

// Parses a message from that form. Throws if it is wrong.
void ParseMessage(std::string_view json, google::protobuf::Message& message);
template <typename Message>
Message MessageFrom(std::string_view json) {
  Message message;
  ParseMessage(json, message);
  return message;
}
std::string ShowMessage(const google::protobuf::Message& message);

// A server in this process, on `memory:` and a free port unless a test changes `options_` before
// its first call. Records are in test.demo under string keys.
class ServiceTest : public testing::Test {
 protected:
  ServiceTest();

  const Client& client();
  // The next call starts a new server.
  void Stop();

  std::string Call(std::string_view method, std::string_view request) {
    return CallJson(client(), method, request);
  }
  void Register(const std::string& name, const std::string& source);
  void Put(const std::string& key, const std::string& bins_json, int64_t ttl = 0);
  // The bins as JSON, or the error's reason.
  std::string Get(const std::string& key);
  // The result as JSON, or "REASON: message".
  std::string Apply(const std::string& function, const std::string& key,
                    const std::string& args_json = "", Client::Timeout timeout = {});

  ServerOptions options_;

 private:
  std::unique_ptr<Server> server_;
  std::unique_ptr<Client> client_;
};

}  // namespace perigee
