#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "engine/grammar/grammars.hpp"
#include "engine/ports/replica_engine.hpp"

namespace troupe::engine {

/// Makes a `sequence_request::grammar` ready for use. It may take long. It throws `grammar_error`
/// if the grammar is to blame, and anything else if another try may succeed.
using grammar_loader = std::function<loaded_grammar(const std::string&, const std::stop_token&)>;

using engine_maker = std::function<std::unique_ptr<replica_engine>(report_listener)>;

/// An engine that gives each sequence with a grammar its guide, and passes it on to the one that
/// `make` makes. Grammars are loaded one at a time on a thread of their own, and are then kept, so
/// only a sequence with a new one ever waits.
std::unique_ptr<replica_engine> with_grammars(const engine_maker& make, grammar_loader load,
                                              report_listener on_report);

} // namespace troupe::engine
