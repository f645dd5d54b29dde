// The broad benchmark is a list of rows. Each sets some work beside the least that it could cost.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace perigee::bench {

// Microseconds of CPU for doing a row's work once.
struct Costs {
  double perigee = 0;
  double floor = 0;
};

struct Row {
  std::string name;
  std::string work;  // N stands for the size.
  int size;          // It is measured at this size and at ten times it.
  std::string floor;
  std::function<Costs(int size)> measure;  // Checks the answers.
};

// The servers that some rows share end with those rows.
std::vector<Row> LuaRows();
std::vector<Row> FormRows();
std::vector<Row> CallRows();
std::vector<Row> StoreRows();
std::vector<Row> CodeRows();
std::vector<Row> CommandRows();

}  // namespace perigee::bench
