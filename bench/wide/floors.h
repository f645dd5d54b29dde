// The least that the parts of a row's work can cost, in microseconds of CPU.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>

#include "bench/perigee_server.h"
#include "bench/wide/meter.h"
#include "bench/wide/row.h"

namespace perigee::bench {

// A gRPC server that echoes as many bytes as the two messages have, and Protobuf parsing the one
// and serialising the other. kThisProcess charges the client too.
double BareRpc(const google::protobuf::Message& request, const google::protobuf::Message& reply,
               Worker worker = Worker::kOthers);

// A function of functions.lua in Debian's `lua5.4`, on plain tables.
struct BareLua {
  BareLua(const std::string& setup, const std::string& function, int size);

  // What call number `call` returns, counted from 0.
  int64_t Answer(int64_t call) const { return first + call * (second - first); }

  double micros = 0;
  int64_t first = 0;
  int64_t second = 0;
};

// BareLua for incrementing one of five bins.
double BareIncrement();

// simdjson parsing a document, or one on each line.
double BareJson(const std::string& text);

// `cat` copying a file.
double BareCopy(const std::string& path);

// Repeats a call and checks each reply. The floor is BareRpc.
template <typename Reply>
Costs MeasureCall(const PerigeeServer& server, std::string_view method,
                  const google::protobuf::Message& request,
                  const std::function<void(const Reply&)>& check) {
  Reply reply;
  const double micros = MicrosOf([&] {
    const absl::Status status = server.client().Call(method, request, reply);
    Check(status.ok(), MessageOf(status));
    check(reply);
  });
  return {micros, BareRpc(request, reply)};
}

inline Costs WithFloor(Costs costs, double more) { return {costs.perigee, costs.floor + more}; }

}  // namespace perigee::bench
