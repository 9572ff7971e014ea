#pragma once

#include <dlfcn.h>

#include <string>
#include <utility>

#include "engine/types/model_source.hpp"

namespace troupe::engine {

/// One that only some workers need, and that would slow the start of every process if it were
/// linked. It stays loaded for good. Calls throw `model_error`.
class shared_library {
public:
  /// `need` is like "a GPU needs cuBLAS". `folder` is tried if the system has no such file.
  shared_library(std::string file, const std::string& need, const std::string& folder = {})
      : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      const std::string reason = dlerror();
      handle_ =
          folder.empty() ? nullptr : dlopen((folder + "/" + file_).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr) {
        throw model_error(need + " (" + reason +
                          "); install it, or add its folder to LD_LIBRARY_PATH");
      }
    }
  }

  [[nodiscard]] void* address_of(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) {
      throw model_error(file_ + " has no " + name + "; install a later release of it");
    }
    return address;
  }

  template <class Function>
  void find(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(address_of(name));
  }

private:
  std::string file_;
  void* handle_;
};

} // namespace troupe::engine

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator.
/// Declares a member that points to the function of its name in `library`.
#define TROUPE_IMPORT(library, name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>((library).address_of(#name))
// NOLINTEND(bugprone-macro-parentheses)
