#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace troupe::engine::ort {

struct library {
  const OrtApi* api = nullptr;
  /// It and the rest live as long as the process.
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
  const OrtMemoryInfo* host_memory = nullptr;
  std::string version;
  bool has_cuda = false;
};

/// The first call loads `TROUPE_ONNXRUNTIME`, else the one beside this program, else the system's.
/// Throws `model_error`.
const library& loaded();

inline const OrtApi& api() {
  return *loaded().api;
}

/// ONNX Runtime's own words, as one line of bounded length.
class error : public std::runtime_error {
public:
  error(OrtErrorCode code, const std::string& text) : std::runtime_error(text), code_(code) {}
  [[nodiscard]] OrtErrorCode code() const { return code_; }

private:
  OrtErrorCode code_;
};

/// Releases a status that is not null, and throws it as an `error`.
void check(OrtStatus* status);

struct releaser {
  void operator()(OrtValue* it) const { api().ReleaseValue(it); }
  void operator()(OrtSession* it) const { api().ReleaseSession(it); }
  void operator()(OrtSessionOptions* it) const { api().ReleaseSessionOptions(it); }
  void operator()(OrtRunOptions* it) const { api().ReleaseRunOptions(it); }
  void operator()(OrtCUDAProviderOptionsV2* it) const { api().ReleaseCUDAProviderOptions(it); }
  void operator()(OrtTensorTypeAndShapeInfo* it) const { api().ReleaseTensorTypeAndShapeInfo(it); }
};

template <class Object>
using owned = std::unique_ptr<Object, releaser>;

/// Calls a function of the API that gives its result through its last parameter.
template <class Result, class Function, class... Arguments>
Result ask(Function function, Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

template <class Object, class Function, class... Arguments>
owned<Object> create(Function function, Arguments... arguments) {
  return owned<Object>(ask<Object*>(function, arguments...));
}

} // namespace troupe::engine::ort
