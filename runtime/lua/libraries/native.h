// Lua modules written in C, which the operator supplies. They run outside the sandbox.
#pragma once

#include <string>

#include "base/error.h"

namespace perigee::lua {

// Loads each shared object in and below `directory` for the rest of the process's life, so that
// every program can require it: a/b.so as "a.b". `require` only looks names up among these, and
// opens no file. Fails with kInvalidConfig. Thread-safe.
absl::Status LoadNativeModules(const std::string& directory);

}  // namespace perigee::lua
