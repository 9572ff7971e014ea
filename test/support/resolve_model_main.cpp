#include <cstdio>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "actors/model_library/find_model.hpp"

// Resolves a model without serving it, for test/transport/hub: prints its file or folder, and its
// adapter.
int main(int argument_count, char** arguments) {
  if (argument_count != 2) {
    return 2;
  }
  spdlog::set_default_logger(spdlog::stderr_logger_mt("log"));
  try {
    const auto source = troupe::actors::open_model({arguments[1]}, {}).source;
    std::puts(source.file.value_or(source.folder).c_str());
    if (source.adapter) {
      std::puts(source.adapter->c_str());
    }
    return 0;
  } catch (const troupe::engine::model_error& error) {
    std::fputs(error.what(), stderr);
    std::fputs("\n", stderr);
    return 1;
  }
}
