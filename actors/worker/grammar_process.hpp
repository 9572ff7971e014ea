#pragma once

#include <string_view>

#include "engine/grammar/guided_engine.hpp"
#include "engine/types/model_source.hpp"

namespace troupe::actors {

inline constexpr std::string_view grammar_command_name = "compile-grammars";

/// Compiling cannot be stopped, so each grammar is first tried in a process of its own, which is
/// ended if it takes too much time, memory or stack. One that passes is then compiled here, since
/// that is many times quicker than handing the result over.
engine::grammar_loader grammars_from_process(engine::model_source model);

/// That process. Returns when its worker closes the link.
void run_grammar_process();

} // namespace troupe::actors
