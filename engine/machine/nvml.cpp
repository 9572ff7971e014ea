#include "engine/machine/nvml.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>
#include <string>

#include <fmt/core.h>

#include "engine/machine/nvml_calls.hpp"

namespace troupe::engine {
namespace {

class nvml_error : public std::runtime_error {
public:
  nvml_error(nvml::status code, const std::string& text) : runtime_error(text), status(code) {}

  nvml::status status;
};

class nvml_library {
public:
  /// Throws `nvml_error`.
  nvml_library() : handle_(::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)) {
    if (handle_ == nullptr) {
      throw nvml_error(nvml::status::driver_not_loaded, "");
    }
    call("nvmlInit_v2");
  }

  /// Throws `nvml_error`. The arguments must have just the types that the function takes.
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const nvml::status status = find<nvml::status, Arguments...>(name)(arguments...);
        status != nvml::status::success) {
      throw nvml_error(status, find<const char*, nvml::status>("nvmlErrorString")(status));
    }
  }

  /// For what only some GPUs can tell. It leaves the results alone if this one cannot.
  template <class... Arguments>
  void call_if_supported(const char* name, Arguments... arguments) const {
    try {
      call(name, arguments...);
    } catch (const nvml_error& error) {
      if (error.status != nvml::status::not_supported &&
          error.status != nvml::status::no_permission) {
        throw;
      }
    }
  }

private:
  template <class Result, class... Arguments>
  auto find(const char* name) const -> Result (*)(Arguments...) {
    void* address = ::dlsym(handle_, name);
    if (address == nullptr) {
      throw nvml_error(nvml::status::version_mismatch, fmt::format("its NVML has no {}", name));
    }
    return reinterpret_cast<Result (*)(Arguments...)>(address);
  }

  void* handle_;
};

void describe(const nvml_library& library, gpu_state& gpu) {
  nvml::device device = nullptr;
  library.call("nvmlDeviceGetHandleByIndex_v2", unsigned{gpu.number}, &device);
  const auto text_of = [&](const char* function) {
    std::array<char, nvml::text_bytes> text{};
    library.call(function, device, text.data(), nvml::text_bytes);
    return std::string(text.data());
  };
  gpu.uuid = text_of("nvmlDeviceGetUUID");
  gpu.name = text_of("nvmlDeviceGetName");
  int major = 0;
  int minor = 0;
  library.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
  gpu.architecture = static_cast<std::uint32_t>((10 * major) + minor);

  unsigned is_partitioned = 0;
  unsigned will_be_partitioned = 0;
  library.call_if_supported("nvmlDeviceGetMigMode", device, &is_partitioned, &will_be_partitioned);
  if (is_partitioned != 0) {
    gpu.trouble = "it is partitioned with MIG, which Troupe cannot place on";
    return;
  }
  nvml::memory_bytes memory{};
  library.call("nvmlDeviceGetMemoryInfo", device, &memory);
  gpu.memory_bytes = gpu.free_bytes = memory.free;
  nvml::busy_percents percents{};
  library.call_if_supported("nvmlDeviceGetUtilizationRates", device, &percents);
  gpu.busy = percents.gpu / 100.0;
  gpu.memory_busy = percents.memory / 100.0;
  unsigned long long errors = 0;
  library.call_if_supported("nvmlDeviceGetTotalEccErrors", device, nvml::uncorrected_errors,
                            nvml::since_driver_load, &errors);
  if (errors > 0) {
    gpu.trouble = fmt::format("its memory has had {} uncorrected errors; reset it", errors);
  }
}

bool is_for_others(nvml::status status) {
  return status == nvml::status::no_permission || status == nvml::status::blocked_by_system;
}

/// As CUDA reads it: numbers or starts of UUIDs, up to the first that names no GPU.
std::vector<gpu_state> visible_among(const std::vector<gpu_state>& all, std::string_view list) {
  std::vector<gpu_state> visible;
  for (const auto part : std::views::split(list, ',')) {
    std::string name(part.begin(), part.end());
    std::erase(name, ' ');
    const auto gpu = std::ranges::find_if(all, [&](const gpu_state& each) {
      return name == std::to_string(&each - all.data()) ||
             (name.starts_with("GPU-") && each.uuid.starts_with(name));
    });
    if (gpu == all.end() || std::ranges::count(visible, *gpu) > 0) {
      break;
    }
    visible.push_back(*gpu);
  }
  return visible;
}

} // namespace

gpu_inventory read_gpus() {
  try {
    static const nvml_library library;
    unsigned count = 0;
    library.call("nvmlDeviceGetCount_v2", &count);
    gpu_inventory found;
    for (std::uint32_t number = 0; number < count; ++number) {
      gpu_state gpu{number};
      try {
        describe(library, gpu);
      } catch (const nvml_error& error) {
        if (gpu.uuid.empty() && is_for_others(error.status)) {
          continue;
        }
        gpu.trouble = fmt::format("its driver says: {}", error.what());
      }
      found.devices.push_back(std::move(gpu));
    }
    found.absence = found.devices.empty() ? "its NVIDIA driver shows none" : "";
    return found;
  } catch (const nvml_error& error) {
    if (error.status == nvml::status::driver_not_loaded) {
      return {.absence = "it has no NVIDIA driver"};
    }
    if (error.status == nvml::status::no_gpu_found || is_for_others(error.status)) {
      return {.absence = fmt::format("its NVIDIA driver shows none ({})", error.what())};
    }
    return {.absence = fmt::format("its NVIDIA driver does not work ({})", error.what()),
            .is_broken = true};
  }
}

void narrow_gpus(gpu_inventory& all, std::optional<std::string_view> visible,
                 const std::optional<std::vector<std::uint32_t>>& numbers) {
  const auto keep = [&](std::vector<gpu_state> kept, bool wants_none, const char* setting) {
    if (kept.empty() && (wants_none || !all.devices.empty())) {
      all = {.absence = fmt::format("{} leaves it none", setting), .has_engine = all.has_engine};
    }
    all.devices = std::move(kept);
  };
  if (visible) {
    keep(visible_among(all.devices, *visible), visible->empty() || *visible == "-1",
         "CUDA_VISIBLE_DEVICES");
  }
  if (numbers) {
    std::vector<gpu_state> kept = all.devices;
    std::erase_if(
        kept, [&](const gpu_state& gpu) { return std::ranges::count(*numbers, gpu.number) == 0; });
    keep(std::move(kept), numbers->empty(), "its key gpus");
  }
}

} // namespace troupe::engine
