// What users' functions cost. The peer is Perigee's own built-in, which shows the cost of the rest.
#include "bench/perigee_server.h"
#include "bench/workloads.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/packages.pb.h"

namespace perigee::bench {
namespace {

constexpr int kRowsInACall = 1000;

Contestant Invoking(const PerigeeServer& server, const std::string& function, std::string name) {
  v1::InvokeRequest request;
  request.set_function(function);
  for (int row = 0; row < kRowsInACall; ++row) {
    request.add_rows()->mutable_list()->add_values()->set_int_(-row);
  }
  const Request call = [&server, request] {
    const auto reply =
        Checked(server.client().Call<v1::InvokeResponse>("Executor.Invoke", request));
    for (int row = 0; row < kRowsInACall; ++row) {
      Check(reply.results().at(row).result().int_() == row, "the negation");
    }
    return kRowsInACall;
  };
  return {std::move(name), [&server, call] { return RunClients({server.pid()}, {call, call}); }};
}

Contestant Transforming(const PerigeeServer& server, const std::string& expression) {
  v1::TransformRequest request;
  request.mutable_transform()->set_expression(expression);
  for (int row = 0; row < kRowsInACall; ++row) request.add_values()->set_int_(-row);
  const Request call = [&server, request] {
    const auto reply =
        Checked(server.client().Call<v1::TransformResponse>("Executor.Transform", request));
    for (int row = 0; row < kRowsInACall; ++row) {
      Check(reply.results().at(row).rows().at(0).int_() == row, "the negation");
    }
    return kRowsInACall;
  };
  return {expression, [&server, call] { return RunClients({server.pid()}, {call, call}); }};
}

}  // namespace

void Invoke() {
  const PerigeeServer server("memory:");
  for (int number = 0; number < 10'000; ++number) {
    server.CreateNegation(fmt::format("main.bench.f{}", number));
  }
  Compare("invoke", {Invoking(server, "main.bench.f5000", "Lua, one of 10,000"),
                     Invoking(server, "abs", "built-in")});
}

void Udt() {
  const Scratch directory;
  const Finished built =
      RunPerigee({"package", "examples/udt", "-o", directory.path() + "/example.zip"});
  Check(built.status == 0, built.err);
  const PerigeeServer server("memory:");
  v1::InstallPackageRequest request;
  request.set_zip(directory.Read("example.zip"));
  Checked(server.client().Call<v1::Package>("Packages.Install", request));
  Compare("udt", {Transforming(server, "negate(@)"), Transforming(server, "abs(@)")});
}

}  // namespace perigee::bench
