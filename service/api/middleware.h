// What a request passes on its way to its handler.
#pragma once

#include <map>
#include <string>

#include "service/access/authenticator.h"
#include "service/access/scope_checker.h"
#include "service/ops/admission.h"
#include "service/ops/meter.h"

namespace perigee {

struct Middleware {
  const Authenticator* authenticator;  // Null lets everybody do everything.
  ScopeChecker reach;
  Admission admission;
  std::map<std::string, Meter> meters = {};  // By method. Complete once the transport has started.
};

}  // namespace perigee
