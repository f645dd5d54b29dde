// Paging as in AIP-158. A token is the place of the page's first item, made opaque.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace perigee {

struct Page {
  size_t size;
  std::string first;  // Empty on the first page.
};

absl::StatusOr<Page> ReadPage(int32_t page_size, const std::string& page_token);

std::string PageToken(std::string_view first);

}  // namespace perigee
