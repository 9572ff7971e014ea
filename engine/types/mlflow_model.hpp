#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/types/signature.hpp"

namespace troupe::engine {

/// What a Python environment is built from.
struct python_needs {
  /// Such as "3.11", "3.11.7" or ">=3.11". Empty: any.
  std::string version;
  /// The lines of a pip requirements file. One may be `--no-deps`.
  std::vector<std::string> requirements;
  /// Holds the wheels, and the further requirement files, that those lines name by a path.
  std::filesystem::path folder;
  /// Such as setuptools, which old packages import unasked. They yield to `requirements`.
  std::vector<std::string> build_requirements;

  bool operator==(const python_needs&) const = default;
};

/// What the folder of an MLflow model says of it.
struct mlflow_model {
  std::filesystem::path folder;
  /// Such as "sklearn", in the file's order.
  std::vector<std::string> flavors;
  /// It has the flavor `python_function`, so Python can run it.
  bool is_pyfunc = false;
  /// The ONNX flavor's graph.
  std::optional<std::filesystem::path> onnx_file;
  engine::signature signature;
  /// The body of a scoring request that was saved with it. Empty: there is none.
  std::string example;
  /// Its flavor answers each row without regard to the others.
  bool has_independent_rows = false;
};

} // namespace troupe::engine
