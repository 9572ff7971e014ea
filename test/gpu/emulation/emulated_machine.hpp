#pragma once

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <string>

// What all processes on one emulated machine share, so that whole clusters can run on it.

namespace troupe::test::emulation {

inline int number_from(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

inline int gpu_count() {
  return number_from("TROUPE_EMULATED_GPUS", 1);
}

inline std::size_t gpu_memory_bytes() {
  return static_cast<std::size_t>(number_from("TROUPE_EMULATED_GPU_MIB", 4096)) << 20U;
}

/// NCCL's messages go through it, and a test plays a fault by making a file there.
inline std::filesystem::path shared_folder() {
  const char* folder = std::getenv("TROUPE_EMULATION_DIR");
  return folder != nullptr ? folder : std::filesystem::temp_directory_path();
}

/// As in `lost-1`.
inline bool has_fault(const std::string& kind, int gpu) {
  return std::getenv("TROUPE_EMULATION_DIR") != nullptr &&
         std::filesystem::exists(shared_folder() / (kind + "-" + std::to_string(gpu)));
}

/// Of up to ten.
inline std::string uuid_of(int gpu) {
  return "GPU-a" + std::to_string(gpu) + "010203-0405-0607-0809-0a0b0c0d0e0f";
}

} // namespace troupe::test::emulation
