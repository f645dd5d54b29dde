// Changing and finding code in a server that holds many modules and functions.
#include <map>

#include "bench/wide/floors.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/functions.pb.h"
#include "perigee/v1/modules.pb.h"

namespace perigee::bench {
namespace {

std::string ModuleThatAnswers(int answer) {
  return fmt::format("function f() return {} end", answer);
}

std::string FunctionNumber(int number) { return fmt::format("main.bench.f{}", number); }

// With `size` functions, and half as many modules: m0, m1...
std::unique_ptr<PerigeeServer> StartCrowded(int size) {
  auto server = std::make_unique<PerigeeServer>("memory:");
  v1::BatchRegisterRequest request;
  for (int number = 0; number < size / 2; ++number) {
    v1::RegisterRequest& module = *request.add_modules();
    module.set_name(fmt::format("m{}", number));
    module.set_source(ModuleThatAnswers(number));
  }
  Checked(server->client().Call<v1::BatchRegisterResponse>("Modules.BatchRegister", request));
  for (int number = 0; number < size; ++number) server->CreateNegation(FunctionNumber(number));
  return server;
}

void CallModule(const PerigeeServer& server, const std::string& module, int64_t answer) {
  v1::ApplyRequest request;
  request.set_function(module + ".f");
  request.mutable_record();
  const auto reply = Checked(server.client().Call<v1::ApplyResult>("Executor.Apply", request));
  Check(reply.result().int_() == answer, "the module's answer");
}

absl::StatusOr<v1::InvokeResponse> Negate(const PerigeeServer& server, const std::string& name) {
  v1::InvokeRequest request;
  request.set_function(name);
  request.set_rows_json("[[-7]]");
  return server.client().Call<v1::InvokeResponse>("Executor.Invoke", request);
}

// `turn` counts the calls, from 0.
struct CodeCase {
  const char* name;
  const char* work;
  void (*call)(const PerigeeServer& server, int size, int turn);
  int rpcs = 1;
};

constexpr CodeCase kCodeCases[] = {
    {"call", "The first call of one of N/2 modules",
     [](const PerigeeServer& server, int size, int turn) {
       CallModule(server, fmt::format("m{}", turn % (size / 2)), turn % (size / 2));
     }},
    {"invoke", "The first call of one of N functions",
     [](const PerigeeServer& server, int size, int turn) {
       const auto reply = Checked(Negate(server, FunctionNumber(turn % size)));
       Check(reply.results().at(0).result().int_() == 7, "the negation");
     }},
    {"unknown", "Invoke a function that is not among them",
     [](const PerigeeServer& server, int /*size*/, int /*turn*/) {
       Check(absl::IsNotFound(Negate(server, "main.bench.none").status()), "the error");
     }},
    {"list", "List a page of 100 of them",
     [](const PerigeeServer& server, int /*size*/, int /*turn*/) {
       v1::ListFunctionsRequest request;
       request.set_pattern("main.%");
       const auto page =
           Checked(server.client().Call<v1::ListFunctionsResponse>("Functions.List", request));
       Check(page.functions_size() == 100, "the page");
     }},
    {"register", "Register one more module",
     [](const PerigeeServer& server, int /*size*/, int turn) {
       server.Register("more", ModuleThatAnswers(turn));
     }},
    {"bystander", "The same, then call another, which builds a table of N as it loads",
     [](const PerigeeServer& server, int size, int turn) {
       if (turn == 0) {
         server.Register("large", fmt::format("local t = {{}} for i = 1, {} do t['k' .. i] = i end "
                                              "function f() return t.k7 end",
                                              size));
       }
       server.Register("more", ModuleThatAnswers(-1 - turn));
       CallModule(server, "large", 7);
     },
     2},
    {"create", "Create one more function",
     [](const PerigeeServer& server, int size, int turn) {
       server.CreateNegation(FunctionNumber(size + turn));
     }},
};

}  // namespace

std::vector<Row> CodeRows() {
  const auto servers = std::make_shared<std::map<int, std::unique_ptr<PerigeeServer>>>();
  std::vector<Row> rows;
  for (const CodeCase& one : kCodeCases) {
    const auto measure = [servers, one](int size) {
      std::unique_ptr<PerigeeServer>& server = (*servers)[size];
      if (server == nullptr) server = StartCrowded(size);
      int turn = 0;
      const double micros = MicrosOf([&] { one.call(*server, size, turn++); });
      return Costs{micros, one.rpcs * BareRpc(v1::Value(), v1::Value())};
    };
    rows.push_back({std::string("code/") + one.name, one.work, 1000, "RPC", measure});
  }
  return rows;
}

}  // namespace perigee::bench
