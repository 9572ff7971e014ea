#include "cluster/admin/upgrade.hpp"

#include <fmt/core.h>

#include "cluster/admin/older_nodes.hpp"
#include "cluster/types/admin_outcome.hpp"
#include "cluster/types/state_format.hpp"

namespace troupe::cluster {

void finalize(desired_state& state, const cluster_view& view) {
  if (state.finalized_format >= latest_format) {
    return;
  }
  for (const node_record& record : state.nodes) {
    const std::string& name = record.settings.name;
    const node_view* node = view.find_node(name);
    if (node == nullptr || !node->is_alive()) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("Node {} is down, and may come back with an older release; "
                                    "start it with this one, or forget it.",
                                    name));
    }
    if (node->status.known_format < latest_format) {
      throw admin_error(admin_fault::conflict,
                        fmt::format("Node {} runs an older release; upgrade it first.", name));
    }
  }
  state.finalized_format = latest_format;
}

void check_format(const desired_state& before, const desired_state& after) {
  if (const std::uint32_t needed = format_of(after); needed > allowed_format(before)) {
    throw admin_error(
        admin_fault::conflict,
        fmt::format("The release that this cluster ran before knows nothing of {}, and could not "
                    "read the store afterwards; once you need not go back to it, run `upgrade "
                    "finalize`.",
                    news_of_format(needed)));
  }
}

} // namespace troupe::cluster
