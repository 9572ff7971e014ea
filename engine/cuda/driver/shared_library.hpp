#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "engine/types/model_source.hpp"

namespace troupe::engine::cuda {

/// One of NVIDIA's, from the system or else from the toolkit of the build. It stays loaded for
/// good. Calls throw `model_error`.
class shared_library {
public:
  /// `need` is like "a GPU needs cuBLAS".
  shared_library(std::string file, const std::string& need)
      : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      const std::string reason = dlerror();
      handle_ = dlopen((TROUPE_CUDA_LIBRARIES "/" + file_).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr) {
        throw model_error(need + " (" + reason +
                          "); install it, or add its folder to LD_LIBRARY_PATH");
      }
    }
  }

  template <class Function>
  void find(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(dlsym(handle_, name));
    if (function == nullptr) {
      throw model_error(file_ + " has no " + name + "; install a later release of it");
    }
  }

private:
  std::string file_;
  void* handle_;
};

} // namespace troupe::engine::cuda
