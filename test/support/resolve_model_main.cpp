#include <cstdio>

#include "transport/sources/resolve_model.hpp"

// Resolves a model without serving it, for test/transport/hub: prints its file or folder, and its
// adapter.
int main(int argument_count, char** arguments) {
  namespace transport = troupe::transport;
  if (argument_count != 2) {
    return 2;
  }
  try {
    const auto source =
        transport::resolve_model({arguments[1]}, transport::progress_printer()).source;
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
