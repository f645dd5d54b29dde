// Finding the function that a request names.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "registry/functions/overloads.h"
#include "registry/linker.h"
#include "registry/registry.h"
#include "runtime/lua/program.h"

namespace perigee {

// A function with its code pinned: a module's function, or else a namespaced one.
struct Udf final : UserFunction {
  Udf() = default;
  Udf(std::shared_ptr<lua::Program> module, std::string name)
      : program(std::move(module)), function(std::move(name)) {}
  explicit Udf(std::shared_ptr<const Overloads> namespaced) : overloads(std::move(namespaced)) {}

  // These require pinned().
  std::unique_ptr<RecordRunner> NewRunner() const override;
  std::unique_ptr<StreamRunner> NewStreamRunner() const override;

  // False if the version must first be fetched.
  bool pinned() const { return program != nullptr || overloads != nullptr; }
  uint32_t version() const;
  // For Batch::concurrency_key, when no other code runs beside it.
  std::string concurrency_key() const;
  // Counts its code in the linker's ConcurrencyKey and Used.
  void AddTo(Linker& linker) const;

  std::shared_ptr<lua::Program> program;
  std::string function;
  std::shared_ptr<const Overloads> overloads;
};

// Finds "module.function" or "catalog.schema.function" in that version, or for 0 the live one.
// Never waits for the store: what is not pinned() must be fetched, by FetchUdf.
absl::StatusOr<Udf> FindUdf(const Snapshot& snapshot, std::string_view name, uint32_t version);

// As FindUdf, but reads an older version from the store if need be.
absl::StatusOr<Udf> FetchUdf(const Registry& registry, std::string_view name, uint32_t version);

}  // namespace perigee
