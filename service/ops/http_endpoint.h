#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "service/ops/metrics.h"

struct mg_context;

namespace perigee {

// Serves /metrics, /livez and /readyz over plain HTTP.
class HttpEndpoint {
 public:
  // The sources must outlive it.
  static absl::StatusOr<std::unique_ptr<HttpEndpoint>> Start(const std::string& listen,
                                                             const MetricSources& sources);
  HttpEndpoint(const HttpEndpoint&) = delete;
  HttpEndpoint& operator=(const HttpEndpoint&) = delete;
  ~HttpEndpoint();

  const std::string& address() const { return address_; }

 private:
  explicit HttpEndpoint(const MetricSources& sources)
      : health_(sources.health), metrics_(Metrics::Of(sources)) {}

  struct Page {
    int status;
    std::string text;
  };
  Page Get(std::string_view path) const;

  const Health& health_;
  const std::unique_ptr<Metrics> metrics_;
  mg_context* server_ = nullptr;
  std::string address_;
};

}  // namespace perigee
