#include "engine/model/refusal.hpp"
#include "engine/onnx/session.hpp"

namespace troupe::engine {

#ifdef TROUPE_WITHOUT_ONNXRUNTIME
std::unique_ptr<onnx_session> open_onnx_session(const std::filesystem::path& file,
                                                const replica_spec& /*spec*/) {
  refuse_file(file,
              "this troupe was built without ONNX Runtime; run `tools/install onnxruntime`, "
              "and then `tools/run` again");
}
#endif

} // namespace troupe::engine
