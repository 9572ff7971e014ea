#include "transport/admin/scaling.hpp"

#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {

std::string encode_scaling(const cluster::scaling_report& report) {
  return array_of(report.roles, [](const cluster::role_scaling& each) {
    const double target = each.concurrency_target;
    return ordered_json{{"endpoint", each.endpoint},
                        {"role", to_string(each.role)},
                        {"min", each.least},
                        {"max", each.most},
                        {"wanted", each.wanted},
                        {"granted", each.granted},
                        {"load", each.inputs.load},
                        {"usual_load", each.inputs.usual_load},
                        {"spare", each.inputs.spare},
                        {"forecast", each.inputs.forecast},
                        {"concurrency_target", target > 0 ? ordered_json(target) : ordered_json()},
                        {"start_seconds", each.start_seconds}};
  });
}

std::string encode_machines(const cluster::machine_outlook& outlook) {
  const auto describe = [](const cluster::machine_resources& resources) {
    return ordered_json{{"cpus", resources.cores},
                        {"memory_bytes", resources.memory_bytes},
                        {"gpus", resources.gpus}};
  };
  return to_text({{"wanted", describe(outlook.wanted)},
                  {"missing", describe(outlook.missing)},
                  {"boot_seconds", outlook.boot_seconds},
                  {"idle_nodes", outlook.idle_nodes}});
}

} // namespace troupe::transport::admin
