#include "service/transport/grpc/client.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/client_unary_call.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/sync_stream.h>

#include "base/address.h"
#include "service/api/router.h"
#include "service/transport/grpc/forms.h"

namespace perigee {
namespace {

using google::protobuf::Message;
using grpc::internal::RpcMethod;

grpc::ClientContext* WithToken(grpc::ClientContext& context, const std::string& token) {
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
  return &context;
}

// On the wire every kind of stream is a two-way one.
class GrpcStream final : public ClientStream {
 public:
  GrpcStream(std::shared_ptr<grpc::Channel> channel, const std::string& token,
             std::string_view method)
      : channel_(std::move(channel)),
        path_(PathOf(FindMethod(method))),
        stream_(grpc::internal::ClientReaderWriterFactory<Message, Message>::Create(
            channel_.get(), RpcMethod(path_.c_str(), RpcMethod::BIDI_STREAMING),
            WithToken(context_, token))) {}

  ~GrpcStream() override { context_.TryCancel(); }

  bool Write(const Message& request) override { return stream_->Write(request); }
  bool Read(Message& response) override { return stream_->Read(&response); }
  void WritesDone() override { stream_->WritesDone(); }
  void Cancel() override { context_.TryCancel(); }
  absl::Status Finish() override { return FromGrpc(stream_->Finish()); }

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::string path_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<Message, Message>> stream_;
};

std::shared_ptr<grpc::Channel> Dial(const std::string& address,
                                    const ClientCredentials& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  // A proxy that http_proxy names would reach its own loopback, and not this machine's.
  if (IsLoopback(address).value_or(false)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (!credentials.server_name.empty()) arguments.SetSslTargetNameOverride(credentials.server_name);
  return grpc::CreateCustomChannel(
      address,
      credentials.tls
          ? grpc::SslCredentials({credentials.ca, credentials.key, credentials.certificate})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace

Client::Client(const std::string& address, const ClientCredentials& credentials)
    : Client(Dial(address, credentials), credentials.token) {}

Client::Client(std::shared_ptr<grpc::Channel> channel, std::string token)
    : channel_(std::move(channel)), token_(std::move(token)) {}

absl::Status Client::Call(std::string_view method, const Message& request, Message& response,
                          Timeout timeout) const {
  const std::string path = PathOf(FindMethod(method));
  grpc::ClientContext context;
  if (timeout) context.set_deadline(std::chrono::system_clock::now() + *timeout);
  return FromGrpc(grpc::internal::BlockingUnaryCall(
      channel_.get(), RpcMethod(path.c_str(), RpcMethod::NORMAL_RPC), WithToken(context, token_),
      request, &response));
}

std::unique_ptr<ClientStream> Client::Open(std::string_view method) const {
  return std::make_unique<GrpcStream>(channel_, token_, method);
}

std::unique_ptr<ClientStream> Client::Open(std::string_view method, const Message& request) const {
  std::unique_ptr<ClientStream> stream = Open(method);
  if (stream->Write(request)) stream->WritesDone();
  return stream;
}

}  // namespace perigee
