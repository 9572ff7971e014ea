#include "tools/sim/sim_command.hpp"

#include <string_view>

#include <fmt/core.h>

#include "tools/flags/usage_error.hpp"
#include "tools/sim/route/route_command.hpp"
#include "tools/sim/scale/scale_command.hpp"

namespace troupe::tools::sim {
namespace {

constexpr std::string_view sim_help = R"(Replays a trace on simulated replicas, in virtual time.
Usage: troupe sim SUBCOMMAND [OPTIONS]

Subcommands:
  route    Find the goodput of a routing policy; see troupe sim route --help
  scale    Find the cost and the misses of a scaling policy; see troupe sim scale --help
)";

} // namespace

void run_sim(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    throw usage_error("say what to simulate, as in `troupe sim route`; see troupe sim --help");
  }
  const std::string& name = arguments.front();
  if (name == "route") {
    run_route({arguments.begin() + 1, arguments.end()});
  } else if (name == "scale") {
    run_scale({arguments.begin() + 1, arguments.end()});
  } else if (name == "--help" || name == "-h") {
    fmt::print("{}", sim_help);
  } else {
    throw usage_error(fmt::format("'sim {}' is not a command; see troupe sim --help", name));
  }
}

} // namespace troupe::tools::sim
