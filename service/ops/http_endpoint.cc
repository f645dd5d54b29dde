#include "service/ops/http_endpoint.h"

#include <civetweb.h>

#include "base/address.h"

namespace perigee {

absl::StatusOr<std::unique_ptr<HttpEndpoint>> HttpEndpoint::Start(const std::string& listen,
                                                                  const MetricSources& sources) {
  RETURN_IF_ERROR(BindSockets(listen).status());  // CivetWeb would not say why it cannot listen.
  std::unique_ptr<HttpEndpoint> self(new HttpEndpoint(sources));
  mg_callbacks callbacks{};
  callbacks.begin_request = [](mg_connection* connection) {
    const mg_request_info& request = *mg_get_request_info(connection);
    const Page page = static_cast<HttpEndpoint*>(request.user_data)
                          ->Get(request.local_uri != nullptr ? request.local_uri : "");
    const std::string head = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n"
        "Connection: close\r\n\r\n",
        page.status, mg_get_response_code_text(connection, page.status), page.text.size());
    mg_write(connection, head.data(), head.size());
    if (std::string_view(request.request_method) != "HEAD") {
      mg_write(connection, page.text.data(), page.text.size());
    }
    return page.status;
  };
  // A silent client must not hold one of the few threads for long.
  const char* options[] = {"listening_ports",    listen.c_str(), "num_threads", "8",
                           "request_timeout_ms", "3000",         nullptr};
  static const unsigned kInitialized [[maybe_unused]] = mg_init_library(0);
  self->server_ = mg_start(&callbacks, self.get(), options);
  mg_server_port port{};
  if (self->server_ == nullptr || mg_get_server_ports(self->server_, 1, &port) != 1) {
    return Error(kInvalidConfig, "cannot serve metrics on {}", listen);
  }
  self->address_ = WithPort(listen, port.port);
  return self;
}

HttpEndpoint::~HttpEndpoint() {
  if (server_ != nullptr) mg_stop(server_);
}

HttpEndpoint::Page HttpEndpoint::Get(std::string_view path) const {
  if (path == "/metrics") return {200, metrics_->Collect()};
  if (path == "/livez") return health_.live() ? Page{200, "live\n"} : Page{503, "not live\n"};
  if (path == "/readyz") return health_.ready() ? Page{200, "ready\n"} : Page{503, "not ready\n"};
  return {404, "This port has /metrics, /livez and /readyz.\n"};
}

}  // namespace perigee
