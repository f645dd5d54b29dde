// What the statements of one shell share.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cli/connection.h"
#include "cli/shell/table.h"
#include "record/ttl.h"
#include "service/transport/grpc/client.h"

namespace perigee::shell {

struct Session {
  template <typename Response>
  absl::StatusOr<Response> Call(std::string_view method,
                                const google::protobuf::Message& request) const {
    return client.Call<Response>(method, request, timeout);
  }

  // The `items` of every page.
  template <typename Request, typename Response, typename Item>
  absl::StatusOr<std::vector<Item>> AllPages(
      std::string_view method, Request request,
      const google::protobuf::RepeatedPtrField<Item>& (Response::*items)() const) const {
    std::vector<Item> all;
    request.set_page_size(1000);
    do {
      ASSIGN_OR_RETURN(const auto page, Call<Response>(method, request));
      all.insert(all.end(), (page.*items)().begin(), (page.*items)().end());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return all;
  }

  // Prints the rows, and under a box their number.
  void Show(const Table& table) const;
  // Prints a table of one row, and the source of what it describes.
  void ShowWithSource(Table table, std::string_view source) const;
  // Prints "OK, `what`.", unless the output is JSON.
  void Confirm(std::string_view what) const;

  Client client;
  bool json = false;
  bool print_metadata = false;
  int64_t record_ttl = kTtlDefault;
  std::chrono::milliseconds timeout = kCallTimeout;
  bool exiting = false;
};

}  // namespace perigee::shell
