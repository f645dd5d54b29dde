#pragma once

#include "service/rpc/router.h"
#include "store/store.h"

namespace perigee {

// `store` is as OpenStore gave it, without a wrapper.
void AddBackupsService(Store& store, Router& router);

}  // namespace perigee
