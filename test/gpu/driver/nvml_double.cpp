#include <array>
#include <string>

#include "engine/machine/nvml_calls.hpp"
#include "test/gpu/emulation/emulated_machine.hpp"

// Built as libnvidia-ml.so.1, for the emulated machine.

namespace troupe::engine::nvml {

struct opaque_device {
  int number;
};

namespace {

namespace emulation = test::emulation;

constexpr auto uninitialized = static_cast<status>(1);
constexpr auto invalid_argument = static_cast<status>(2);
constexpr auto insufficient_size = static_cast<status>(7);

bool is_initialized = false;

template <class Answer>
status ask(device gpu, const Answer& answer) {
  if (!is_initialized || gpu == nullptr) {
    return is_initialized ? invalid_argument : uninitialized;
  }
  return emulation::has_fault("lost", gpu->number) ? status::gpu_is_lost : answer();
}

status give(const std::string& text, char* target, unsigned room) {
  if (text.size() >= room) {
    return insufficient_size;
  }
  target[text.copy(target, room)] = 0;
  return status::success;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

const char* nvmlErrorString(status code) {
  return code == status::gpu_is_lost ? "GPU is lost" : "an emulated NVML error";
}

status nvmlInit_v2() {
  is_initialized = !emulation::has_fault("mismatch", 0);
  return is_initialized ? status::success : status::version_mismatch;
}

status nvmlDeviceGetCount_v2(unsigned* count) {
  *count = emulation::gpu_count();
  return is_initialized ? status::success : uninitialized;
}

status nvmlDeviceGetHandleByIndex_v2(unsigned index, device* gpu) {
  static std::array<opaque_device, 8> all{{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}}};
  *gpu = static_cast<int>(index) < emulation::gpu_count() ? &all.at(index) : nullptr;
  return ask(*gpu, [] { return status::success; });
}

status nvmlDeviceGetUUID(device gpu, char* text, unsigned room) {
  return ask(gpu, [&] { return give(emulation::uuid_of(gpu->number), text, room); });
}

status nvmlDeviceGetName(device gpu, char* text, unsigned room) {
  return ask(gpu, [&] { return give("emulated", text, room); });
}

status nvmlDeviceGetCudaComputeCapability(device gpu, int* major, int* minor) {
  return ask(gpu, [&] {
    *major = emulation::has_fault("old", gpu->number) ? 7 : 9;
    *minor = 0;
    return status::success;
  });
}

status nvmlDeviceGetMigMode(device gpu, unsigned* /*now*/, unsigned* /*next*/) {
  return ask(gpu, [] { return status::not_supported; });
}

status nvmlDeviceGetMemoryInfo(device gpu, memory_bytes* memory) {
  return ask(gpu, [&] {
    *memory = {emulation::gpu_memory_bytes(), emulation::gpu_memory_bytes(), 0};
    return status::success;
  });
}

status nvmlDeviceGetUtilizationRates(device gpu, busy_percents* percents) {
  return ask(gpu, [&] {
    *percents =
        emulation::has_fault("busy", gpu->number) ? busy_percents{100, 95} : busy_percents{};
    return status::success;
  });
}

status nvmlDeviceGetTotalEccErrors(device gpu, int kind, int period, unsigned long long* count) {
  return ask(gpu, [&] {
    *count = emulation::has_fault("ecc", gpu->number) ? 2 : 0;
    return kind == 1 && period == 0 ? status::success : invalid_argument;
  });
}
}
// NOLINTEND(readability-identifier-naming)

} // namespace troupe::engine::nvml
