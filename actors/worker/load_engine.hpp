#pragma once

#include <memory>
#include <string_view>

#include "engine/llm/faults.hpp"
#include "engine/ports/rank_channel.hpp"
#include "engine/ports/replica_engine.hpp"

namespace troupe::transport {
class interpreter;
} // namespace troupe::transport

namespace troupe::actors {

/// What a spare worker has got ready before it knows its model.
struct head_start {
  std::shared_ptr<transport::interpreter> python;
};

/// `wish` is the value of `spare_variable`. What fails here fails again, and is told, at the load.
head_start get_ready(std::string_view wish);

/// The engine of the spec's runtime. Blocks while the model loads. Throws `engine::model_error` if
/// the model or its settings are at fault, and other exceptions if another try might succeed.
std::unique_ptr<engine::replica_engine> load_engine(const engine::replica_spec& spec,
                                                    const engine::fault_plan& faults,
                                                    engine::report_listener on_report,
                                                    head_start ahead = {});

/// The same for one rank of several, all of which call it together.
std::unique_ptr<engine::replica_engine> load_rank(const engine::replica_spec& spec,
                                                  const engine::fault_plan& faults,
                                                  engine::report_listener on_report,
                                                  engine::rank_group others);

} // namespace troupe::actors
