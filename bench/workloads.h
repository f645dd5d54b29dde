// The workloads. docs/performance.md describes each.
#pragma once

#include <string_view>
#include <vector>

namespace perigee::bench {

// batches.cc
void BatchRead();
void BatchWrite();
void BatchInline();
void BatchDurable();
void BigMap();
void SharedRedisReplicas();
void SharedPostgres();

// functions.cc
void Invoke();
void Udt();

// job_latency.cc
void JobLatency();

// scaling.cc
void Scaling();

// scans.cc
void Job();
void JobDurable();
void Aggregate();

// transform.cc
void Transform();

// wide/wide.cc. Runs the rows whose names start with any of `prefixes`.
void Wide(const std::vector<std::string_view>& prefixes);

// unary.cc
void Unary();
// The peer of Unary. Prints "listening on ADDRESS" and never returns.
void ServeNothing();
// The same, but it sends each request back.
void ServeEcho();

}  // namespace perigee::bench
