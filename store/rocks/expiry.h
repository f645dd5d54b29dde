// Finding the table files that hold expired records.
#pragma once

#include <string>
#include <vector>

namespace rocksdb {
class DB;
struct Options;
}  // namespace rocksdb

namespace perigee {

// Makes compactions drop expired records, and makes each file note when its records expire.
void ConfigureExpiry(rocksdb::Options& options);

struct ExpiredFiles {
  bool any_record = false;                   // Whether some file holds an expired record.
  std::vector<std::string> worth_rewriting;  // The names of those of which a quarter has expired.
};
ExpiredFiles FindExpiredFiles(rocksdb::DB& db);

}  // namespace perigee
