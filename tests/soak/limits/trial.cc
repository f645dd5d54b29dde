#include "tests/soak/limits/trial.h"

#include <absl/strings/str_replace.h>

#include "perigee/v1/executor.pb.h"
#include "perigee/v1/modules.pb.h"
#include "service/api/router.h"
#include "service/wire/wire.h"

namespace perigee::soak {
namespace {

using google::protobuf::Message;

absl::Status FirstFailureIn(const Message& response) {
  const auto* results = response.GetDescriptor()->FindFieldByName("results");
  const auto* reflection = response.GetReflection();
  for (int i = 0; results != nullptr && i < reflection->FieldSize(response, results); ++i) {
    const Message& result = reflection->GetRepeatedMessage(response, results, i);
    const auto* field = result.GetDescriptor()->FindFieldByName("error");
    if (!result.GetReflection()->HasField(result, field)) continue;
    return FromWire(
        static_cast<const v1::Error&>(result.GetReflection()->GetMessage(result, field)));
  }
  return absl::OkStatus();
}

}  // namespace

ServerProcess& Rig::server() {
  if (server_) return *server_;
  environment.insert(environment.end(),
                     {"PERIGEE_STORE=memory:", "PERIGEE_WORKERS=2", "PERIGEE_METRICS_LISTEN=0",
                      fmt::format("PERIGEE_LUA_MEMORY={}MiB", kMemory / kMiB / 3),
                      fmt::format("PERIGEE_REQUEST_MEMORY={}MiB", kMemory / kMiB / 32)});
  server_.emplace(flags, environment);
  CapMemory(server_->process().pid(), kCap);
  return *server_;
}

const Client& Rig::client() { return client_ ? *client_ : client_.emplace(server().address()); }

std::string Rig::Call(std::string_view method, const Message& request) {
  const std::unique_ptr<Message> response = NewMessage(FindMethod(method).output_type());
  const absl::Status status = client().Call(method, request, *response);
  return Describe(status.ok() ? FirstFailureIn(*response) : status);
}

std::string Rig::Call(std::string_view method, std::string_view request_json) {
  const std::unique_ptr<Message> request = NewMessage(FindMethod(method).input_type());
  ParseMessage(request_json, *request);
  return Call(method, *request);
}

std::string Rig::Register(const std::string& name, const std::string& source) {
  v1::RegisterRequest request;
  request.set_name(name);
  request.set_source(source);
  return Call("Modules.Register", request);
}

void Rig::Define(const std::string& body) {
  Require(Register("m", "function f(rec, n) " + body + " end"));
}

std::string Rig::RunLua(const std::string& body, size_t n) {
  Define(body);
  return Call("Executor.Apply",
              fmt::format("{{'function':'m.f','record':{{}},'args':[{{'int':{}}}]}}", n));
}

std::string Rig::Evaluate(const std::string& expression, const std::string& input_json) {
  v1::TransformRequest request;
  request.mutable_transform()->set_expression(expression);
  request.add_values()->set_json(input_json);
  return Call("Executor.Transform", request);
}

std::string Names(const std::string& reason, size_t limit) {
  return fmt::format("^{}: .*[^0-9]{}([^0-9]|$)", reason, limit);
}

std::string Kept(size_t kept, size_t of) {
  return kept == of ? "ok" : fmt::format("cut to {}", kept);
}

std::string Starts(const std::vector<std::string>& flags) {
  try {
    const ServerProcess server(flags, {"PERIGEE_STORE=memory:"});
    return "ok";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

void Require(const std::string& outcome) {
  if (outcome != "ok") throw std::runtime_error(outcome);
}

std::string Repeat(std::string_view text, size_t times) { return Numbered(text, times, ""); }

std::string Numbered(std::string_view pattern, size_t count, std::string_view between) {
  const std::string one(pattern);
  std::string all;
  for (size_t i = 0; i < count; ++i) {
    all.append(i == 0 ? "" : between).append(absl::StrReplaceAll(one, {{"#", std::to_string(i)}}));
  }
  return all;
}

std::string Padded(std::string text, size_t size, char filler) {
  text.resize(size, filler);
  return text;
}

void PadTo(size_t size, const Message& message, std::string& field) {
  // The field's length takes more bytes as it grows.
  while (message.ByteSizeLong() != size) {
    field.resize(field.size() + size - message.ByteSizeLong(), 'x');
  }
}

}  // namespace perigee::soak
