#include "transport/export/export_to_onnx.hpp"

#include <atomic>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <future>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/cache/eviction.hpp"
#include "engine/types/model_source.hpp"
#include "transport/download/variables.hpp"
#include "transport/embedded/embedded_files.hpp"
#include "transport/export/export_cache.hpp"
#include "transport/python/environment.hpp"
#include "transport/python/run_to_end.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;

std::string_view export_script(export_kind kind) {
  return embedded_file(kind == export_kind::encoder ? "export/export_encoder.py"
                                                    : "export/export_image_classifier.py")
      .value();
}

/// For both scripts, from the first one's header in the format of PEP 723, where each has a line.
engine::python_needs exporter_needs() {
  constexpr std::string_view before = "#   \"";
  constexpr std::string_view after = "\",";
  engine::python_needs needs{.version = ">=3.11"};
  std::istringstream lines{std::string(export_script(export_kind::encoder))};
  for (std::string line; std::getline(lines, line) && line.starts_with('#');) {
    if (line.starts_with(before) && line.ends_with(after)) {
      needs.requirements.push_back(
          line.substr(before.size(), line.size() - before.size() - after.size()));
    }
  }
  return needs;
}

/// It gets none of the node's secrets, and no reason to use the network or a GPU.
child_command exporter_command(export_kind kind, const fs::path& python, const fs::path& folder,
                               const fs::path& results, const fs::path& scratch) {
  const fs::path script = scratch / "export.py";
  if (!(std::ofstream(script) << export_script(kind) << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + script.string());
  }
  child_command command{.program = python,
                        .arguments = {python, "-I", script, fs::absolute(folder), results},
                        .variables = {{"HOME", scratch},
                                      {"TMPDIR", scratch},
                                      {"USER", "troupe"},
                                      {"HF_HUB_OFFLINE", "1"},
                                      {"HF_HUB_DISABLE_PROGRESS_BARS", "1"},
                                      {"CUDA_VISIBLE_DEVICES", ""}},
                        .inherits_environment = false,
                        .may_have_children = true};
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const auto value = first_variable({name})) {
      command.variables[name] = *value;
    }
  }
  return command;
}

void run_exporter(const child_command& command, const fs::path& results,
                  const std::stop_token& stop) {
  const finished_run run = run_to_end(command, stop);
  if (run.has_succeeded) {
    return;
  }
  if (stop.stop_requested()) {
    throw std::runtime_error("it was stopped");
  }
  spdlog::warn("the exporter's output ends with:\n{}", run.output);
  std::string reason;
  std::getline(std::ifstream(results / "failure"), reason);
  // A full disk has no room for the reason either.
  if (const std::string full = std::generic_category().message(ENOSPC);
      reason.empty() && run.output.find(full) != std::string::npos) {
    reason = full;
  }
  throw std::runtime_error(reason.empty() ? "the exporter " + run.how : reason);
}

/// `activity` is for another thread to show.
fs::path find_or_export(export_kind kind, const fs::path& folder, engine::cache_lease& lease,
                        std::atomic<const char*>& activity, const std::stop_token& stop) {
  try {
    const std::string name = "exports/" + export_key(folder, export_script(kind), stop);
    lease.hold(name);
    const fs::path entry = lease.root() / name;
    activity = "waiting for another export of the model";
    const auto fill = [&](const fs::path& results, const fs::path& scratch) {
      spdlog::info("{} has no ONNX file, so it is exported once, to {}", folder.string(),
                   entry.string());
      activity = "installing PyTorch for the export";
      engine::cache_lease tools;
      const fs::path python = python_environment(exporter_needs(), stop, &tools);
      activity = "exporting the model to ONNX";
      run_exporter(exporter_command(kind, python, folder, results, scratch), results, stop);
      engine::trim_cache();
    };
    engine::write_with_room(entry.parent_path(), "TROUPE_CACHE_DIR",
                            [&] { fill_once(entry, stop, fill); });
    return entry / "model.onnx";
  } catch (const std::runtime_error& error) {
    throw engine::model_error(
        fmt::format("cannot export {} to ONNX: {}; to do without an export, put a graph at "
                    "onnx/model.onnx in the model's folder{}",
                    folder.string(), error.what(),
                    kind == export_kind::encoder ? "" : ", and send it tensors"));
  }
}

} // namespace

fs::path export_to_onnx(const fs::path& folder, engine::cache_lease& lease,
                        const export_listener& on_wait, export_kind kind) {
  std::atomic<const char*> activity = "hashing the model's weights";
  std::packaged_task<fs::path(std::stop_token)> task([&](const std::stop_token& stop) {
    return find_or_export(kind, folder, lease, activity, stop);
  });
  std::future<fs::path> graph = task.get_future();
  // If the listener throws, this stops the work and waits for its end.
  const std::jthread worker(std::move(task));
  while (graph.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
    if (on_wait) {
      on_wait(activity.load());
    }
  }
  return graph.get();
}

} // namespace troupe::transport
