#include <algorithm>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/model/digest.hpp"
#include "engine/model/files/mapped_file.hpp"
#include "engine/model/refusal.hpp"
#include "engine/onnx/graph_file.hpp"
#include "engine/onnx/runtime/library.hpp"
#include "engine/onnx/runtime/values.hpp"
#include "engine/onnx/session.hpp"
#include "engine/types/invariant.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {
namespace ort {
namespace {

owned<OrtSessionOptions> options_for(const resource_grant& grant) {
  auto options = create<OrtSessionOptions>(api().CreateSessionOptions);
  // With 0 it would take, and pin itself to, every core of the machine.
  check(api().SetIntraOpNumThreads(options.get(), static_cast<int>(std::max(grant.threads, 1U))));
  check(api().SetInterOpNumThreads(options.get(), 1));
  // Its threads spin between the operators of a run, and sleep as soon as that ends.
  check(api().AddSessionConfigEntry(options.get(), "session.force_spinning_stop", "1"));
  // It would keep a plan for every shape that it has seen, and batches come in all shapes.
  check(api().DisableMemPattern(options.get()));
  return options;
}

owned<OrtSession> open_on_cpu(const std::filesystem::path& file, const resource_grant& grant) {
  return create<OrtSession>(api().CreateSession, loaded().environment, file.c_str(),
                            options_for(grant).get());
}

/// Null if the machine has no GPU, driver or library that the provider can work with.
owned<OrtSession> open_on_gpu(const std::filesystem::path& file, const resource_grant& grant) {
  try {
    const auto options = options_for(grant);
    const auto cuda = create<OrtCUDAProviderOptionsV2>(api().CreateCUDAProviderOptions);
    // By default it times every convolution algorithm again for each new batch size.
    const char* const key = "cudnn_conv_algo_search";
    const char* const choice = "HEURISTIC";
    check(api().UpdateCUDAProviderOptions(cuda.get(), &key, &choice, 1));
    check(api().SessionOptionsAppendExecutionProvider_CUDA_V2(options.get(), cuda.get()));
    return create<OrtSession>(api().CreateSession, loaded().environment, file.c_str(),
                              options.get());
  } catch (const error& failure) {
    spdlog::warn("ONNX Runtime's CUDA provider does not start, so no GPU runs {}: {}",
                 file.filename().string(), failure.what());
    return nullptr;
  }
}

std::size_t position_of(const std::vector<field_spec>& fields, const std::string& name) {
  const auto found = std::ranges::find(fields, name, &field_spec::name);
  invariant(found != fields.end(), "a run names only the graph's own inputs and outputs");
  return found - fields.begin();
}

class loaded_session final : public onnx_session {
public:
  loaded_session(const std::filesystem::path& file, const replica_spec& spec)
      : graph_(read_onnx_graph(file)) {
    weigh(file);
    if (loaded().has_cuda && !spec.is_cpu_only) {
      session_ = open_on_gpu(file, spec.grant);
      is_on_gpu_ = session_ != nullptr;
    }
    if (!session_ && !spec.grant.gpus.empty()) {
      throw model_error(
          "the endpoint asks for a GPU, but ONNX Runtime's CUDA provider is missing or does not "
          "start; set TROUPE_ONNXRUNTIME to a library that has it, or ask for no GPU");
    }
    if (!session_) {
      session_ = open_on_cpu(file, spec.grant);
    }
    // A refused input goes to its client, and may quote that client's data.
    check(api().RunOptionsSetRunLogSeverityLevel(quietly_.get(), ORT_LOGGING_LEVEL_FATAL));
    spdlog::info("ONNX Runtime {} runs {} on {}", loaded().version, file.filename().string(),
                 is_on_gpu_ ? "the GPU" : "the CPU");
  }

  [[nodiscard]] const std::vector<field_spec>& inputs() const override { return graph_.inputs; }
  [[nodiscard]] const std::vector<field_spec>& outputs() const override { return graph_.outputs; }
  [[nodiscard]] const std::string& weights_id() const override { return weights_id_; }
  [[nodiscard]] std::uint64_t weight_bytes() const override { return weight_bytes_; }

  std::vector<tensor> run(std::span<const tensor> given,
                          std::span<const std::string> wanted) override {
    try {
      return run_graph(given, wanted);
    } catch (const error& failure) {
      if (is_broken_by(failure)) {
        throw;
      }
      throw prediction_error(fmt::format("the model refuses this input: {}", failure.what()));
    }
  }

private:
  void weigh(const std::filesystem::path& file) {
    digest sum;
    std::uint64_t place = 0;
    const auto add = [&](const std::filesystem::path& path) {
      const mapped_file part(path);
      sum += digest_of(std::as_bytes(std::span(part.bytes())), place++);
      weight_bytes_ += part.bytes().size();
    };
    add(file);
    for (const std::filesystem::path& data : graph_.data_files) {
      if (!is_listed(file.parent_path() / data)) {
        refuse_file(file, fmt::format("its weights are in `{}`, which is missing; put that file "
                                      "beside it",
                                      abridged(data.string())));
      }
      add(file.parent_path() / data);
    }
    weights_id_ = to_string(sum);
  }

  std::vector<tensor> run_graph(std::span<const tensor> given,
                                std::span<const std::string> wanted) {
    std::vector<owned<OrtValue>> held;
    held.reserve(given.size() + wanted.size());
    std::vector<const char*> input_names;
    std::vector<const OrtValue*> values;
    for (const tensor& input : given) {
      const bool is_narrowed = graph_.takes_bfloat16[position_of(graph_.inputs, input.name)];
      held.push_back(is_narrowed ? bfloat16_value_of(input) : value_of(input));
      input_names.push_back(input.name.c_str());
      values.push_back(held.back().get());
    }
    std::vector<const char*> output_names;
    for (const std::string& name : wanted) {
      output_names.push_back(name.c_str());
    }
    std::vector<OrtValue*> results(wanted.size());
    check(api().Run(session_.get(), quietly_.get(), input_names.data(), values.data(),
                    values.size(), output_names.data(), results.size(), results.data()));
    for (OrtValue* const result : results) {
      held.emplace_back(result);
    }
    std::vector<tensor> copies;
    copies.reserve(wanted.size());
    for (std::size_t index = 0; index < wanted.size(); ++index) {
      copies.push_back(
          tensor_of(*results[index], graph_.outputs[position_of(graph_.outputs, wanted[index])]));
    }
    return copies;
  }

  /// Operators report a bad input under several codes. After a CUDA error, every later call of the
  /// process may fail.
  [[nodiscard]] bool is_broken_by(const error& failure) const {
    const std::string_view text = failure.what();
    return failure.code() == ORT_EP_FAIL || failure.code() == ORT_ENGINE_ERROR ||
           (is_on_gpu_ && (text.find("CUDA failure") != std::string_view::npos ||
                           text.find("CUDA error") != std::string_view::npos));
  }

  onnx_graph graph_;
  std::string weights_id_;
  std::uint64_t weight_bytes_ = 0;
  owned<OrtRunOptions> quietly_ = create<OrtRunOptions>(api().CreateRunOptions);
  owned<OrtSession> session_;
  bool is_on_gpu_ = false;
};

} // namespace
} // namespace ort

std::unique_ptr<onnx_session> open_onnx_session(const std::filesystem::path& file,
                                                const replica_spec& spec) {
  const std::string& version = ort::loaded().version;
  try {
    return std::make_unique<ort::loaded_session>(file, spec);
  } catch (const ort::error& failure) {
    refuse_file(file, fmt::format("ONNX Runtime {} cannot load it ({}); export it for that "
                                  "release, or set TROUPE_ONNXRUNTIME to another",
                                  version, failure.what()));
  }
}

} // namespace troupe::engine
