#include "perigee/v1/records.pb.h"
#include "service/api/paging.h"
#include "service/api/services.h"
#include "store/blocking.h"

namespace perigee {
namespace {

absl::Status ListSets(Backend& backend, Call& call, const v1::ListSetsRequest& request,
                      v1::ListSetsResponse& response) {
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  const std::vector<std::string> names =
      request.namespace_().empty() ? backend.namespaces.Names() : std::vector{request.namespace_()};
  for (const std::string& name : names) {
    v1::Set entry;
    entry.set_namespace_(name);
    if (!call.CheckScope(entry).ok()) continue;
    ASSIGN_OR_RETURN(const Namespace space, backend.namespaces.Find(name));
    ASSIGN_OR_RETURN(const auto sets, BlockingStore(*space.store).ListSets(name));
    for (const std::string& set : sets) {
      // A space comes before whatever a name can hold, so these are in order.
      const std::string place = fmt::format("{} {}", name, set);
      if (place < page.first) continue;
      if (static_cast<size_t>(response.sets_size()) == page.size) {
        response.set_next_page_token(PageToken(place));
        return absl::OkStatus();
      }
      entry.set_set(set);
      *response.add_sets() = entry;
    }
  }
  return absl::OkStatus();
}

}  // namespace

void AddSetsService(Backend& backend, Router& router) {
  router.AddBlocking("Records.ListSets", backend, ListSets);
}

}  // namespace perigee
