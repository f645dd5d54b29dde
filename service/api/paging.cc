#include "service/api/paging.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "base/error.h"

namespace perigee {

absl::StatusOr<Page> ReadPage(int32_t page_size, const std::string& page_token) {
  constexpr int32_t kDefaultSize = 100;
  constexpr int32_t kMaxSize = 1000;
  if (page_size < 0) return Error(kInvalidRequest, "page_size is negative");
  Page page{static_cast<size_t>(page_size == 0 ? kDefaultSize : std::min(page_size, kMaxSize))};
  if (!absl::WebSafeBase64Unescape(page_token, &page.first)) {
    return Error(kInvalidRequest, "page_token is not one that this server gave");
  }
  return page;
}

std::string PageToken(std::string_view first) {
  return absl::WebSafeBase64Escape({first.data(), first.size()});
}

}  // namespace perigee
