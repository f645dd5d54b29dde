#include <ranges>

#include "bench/data.h"
#include "bench/measure.h"
#include "bench/workloads.h"
#include "record/json.h"
#include "tests/support/process.h"

namespace perigee::bench {
namespace {

constexpr int kOrders = 300'000;

struct Orders {
  std::string lines;  // About 300 bytes each.
  std::vector<Value> expected;
};

Orders MakeOrders() {
  Orders orders;
  RandomKeys random(0);
  for (int id = 0; id < kOrders; ++id) {
    const bool paid = random.Below(4) != 0;
    const std::string city = fmt::format("City {}", random.Below(500));
    std::string items;
    int total = 0;
    for (int item = 0; item < 3; ++item) {
      const int price = random.Below(10'000);
      total += price;
      items += fmt::format(R"({}{{"sku":"SKU-{:05}","price":{},"qty":{}}})", item > 0 ? "," : "",
                           random.Below(100'000), price, 1 + random.Below(9));
    }
    orders.lines += fmt::format(
        R"({{"id":{0},"status":"{1}","created":"2026-03-14T09:26:53Z","customer":{{"name":)"
        R"("Customer {0}","email":"customer{0}@example.com","city":"{2}"}},"items":[{3}]}})"
        "\n",
        id, paid ? "paid" : "open", city, items);
    if (!paid) continue;
    orders.expected.push_back(
        Checked(ParseJson(fmt::format(R"({{"id":{},"city":"{}","total":{}}})", id, city, total))));
  }
  return orders;
}

// The whole command counts, start-up included.
Run RunCommand(const std::vector<std::string>& argv, const Orders& orders) {
  Finished finished;
  const double cpu_before = EndedChildrenCpuSeconds();
  Run run = Timed({}, [&](Run&) { finished = RunOnServerCore(argv); });
  run.cpu_seconds = EndedChildrenCpuSeconds() - cpu_before;
  run.records = kOrders;

  Check(finished.status == 0, finished.err);
  std::vector<Value> rows;
  for (const auto line : std::views::split(finished.out, '\n')) {
    if (!line.empty()) rows.push_back(Checked(ParseJson({line.begin(), line.end()})));
  }
  Check(rows == orders.expected, argv[0] + "'s output");
  return run;
}

}  // namespace

void Transform() {
  const Orders orders = MakeOrders();
  const Scratch directory;
  const std::string input = directory.Write("orders.jsonl", orders.lines);
  const auto command = [&](const std::vector<std::string>& argv) {
    return [argv, &orders] { return RunCommand(argv, orders); };
  };
  const auto peer = [&](const std::string& program) {
    const std::string version = RunProgram({{program, "--version"}}).out;
    const char* filter =
        R"(select(.status == "paid") | {id, city: .customer.city, total: ([.items[].price] | add)})";
    return Contestant{version.substr(0, version.find('\n')),
                      command({program, "-c", filter, input})};
  };
  Compare(
      "transform",
      {{"Perigee", command({"perigee", "transform", "--filter", "status == 'paid'",
                            "{id: id, city: customer.city, total: sum(items[].price)}", input})},
       peer("jq"),
       peer("jaq")});
}

}  // namespace perigee::bench
