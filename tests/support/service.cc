#include "tests/support/service.h"

#include <absl/strings/str_replace.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <stdexcept>

#include "perigee/v1/executor.pb.h"
#include "perigee/v1/modules.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "service/api/router.h"
#include "service/ops/log.h"

namespace perigee {
namespace {

// Servers in a test's process would otherwise print an audit entry for every module.
[[maybe_unused]] const bool kLogIsQuiet = (ConfigureLog(Severity::kWarn, LogFormat::kText), true);

template <typename Request>
Request InDemoSet() {
  Request request;
  request.set_namespace_("test");
  request.set_set("demo");
  return request;
}

}  // namespace

std::unique_ptr<google::protobuf::Message> NewMessage(const google::protobuf::Descriptor* type) {
  auto* factory = google::protobuf::MessageFactory::generated_factory();
  return std::unique_ptr<google::protobuf::Message>(factory->GetPrototype(type)->New());
}

void ParseMessage(std::string_view json, google::protobuf::Message& message) {
  std::string text(json);
  std::ranges::replace(text, '\'', '"');
  const auto status = google::protobuf::util::JsonStringToMessage(text, &message);
  if (!status.ok()) throw std::invalid_argument(status.ToString() + ": " + text);
}

std::string ShowMessage(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  const auto status = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!status.ok()) throw std::invalid_argument(status.ToString());
  text = ToJson(Json(text));
  return absl::StrReplaceAll(text, {{"'", "\\u0027"}, {"\"", "'"}});
}

std::string CallJson(const Client& client, std::string_view method, std::string_view request,
                     Client::Timeout timeout) {
  const auto in = NewMessage(FindMethod(method).input_type());
  const auto out = NewMessage(FindMethod(method).output_type());
  ParseMessage(request, *in);
  const absl::Status status = client.Call(method, *in, *out, timeout);
  return status.ok() ? ShowMessage(*out) : Describe(status);
}

ServiceTest::ServiceTest() {
  options_.listen = "127.0.0.1:0";
  options_.store = "memory:";
  options_.drain_timeout = std::chrono::milliseconds(200);
}

const Client& ServiceTest::client() {
  if (server_ == nullptr) {
    absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options_);
    if (!server.ok()) throw std::runtime_error(Describe(server.status()));
    server_ = *std::move(server);
    client_ = std::make_unique<Client>(server_->address());
  }
  return *client_;
}

void ServiceTest::Stop() {
  client_.reset();
  server_.reset();
}

void ServiceTest::Register(const std::string& name, const std::string& source) {
  v1::RegisterRequest request;
  request.set_name(name);
  request.set_source(source);
  ASSERT_OK(client().Call<v1::Module>("Modules.Register", request));
}

void ServiceTest::Put(const std::string& key, const std::string& bins_json, int64_t ttl) {
  auto request = InDemoSet<v1::PutRequest>();
  request.mutable_record()->mutable_key()->set_string(key);
  request.mutable_record()->set_json(bins_json);
  request.mutable_record()->set_ttl(ttl);
  ASSERT_OK(client().Call<v1::RecordResult>("Records.Put", request));
}

std::string ServiceTest::Get(const std::string& key) {
  auto request = InDemoSet<v1::GetRequest>();
  request.mutable_key()->set_string(key);
  request.set_format(v1::FORMAT_JSON);
  const auto reply = client().Call<v1::RecordResult>("Records.Get", request);
  return reply.ok() ? reply->record().json() : ReasonOf(reply.status());
}

std::string ServiceTest::Apply(const std::string& function, const std::string& key,
                               const std::string& args_json, Client::Timeout timeout) {
  auto request = InDemoSet<v1::ApplyRequest>();
  request.set_function(function);
  request.mutable_key()->set_string(key);
  request.set_args_json(args_json);
  request.mutable_options()->set_format(v1::FORMAT_JSON);
  const auto reply = client().Call<v1::ApplyResult>("Executor.Apply", request, timeout);
  return reply.ok() ? reply->result().json() : Describe(reply.status());
}

}  // namespace perigee
