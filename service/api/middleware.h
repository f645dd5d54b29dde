#pragma once

#include <map>
#include <string>

#include "service/access/authenticator.h"
#include "service/access/rules.h"
#include "service/access/scope_checker.h"
#include "service/api/router.h"
#include "service/ops/admission.h"
#include "service/ops/meter.h"

namespace perigee {

// What a request passes on its way to its handler. All the transports of a server share it.
struct Middleware {
  const Authenticator* authenticator;  // Null lets everybody do everything.
  ScopeChecker scopes;
  Admissions admissions;
  std::map<std::string, Meter> meters =
      {};  // By method. Complete once the transports have started.
};

// A method, with all that a ServerCall needs to know of it.
struct ServedMethod {
  // Prepares the middleware for the method. Not thread-safe.
  ServedMethod(const Router::Route& method_route, Middleware& middleware);

  bool is(Rule::Trait trait) const { return rule != nullptr && (rule->traits & trait) != 0; }

  const Router::Route& route;
  const google::protobuf::Message& request_type;
  const google::protobuf::Message& response_type;
  const Rule* const rule;
  Meter& meter;
};

}  // namespace perigee
