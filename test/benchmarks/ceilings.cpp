#include "test/benchmarks/ceilings.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace troupe::benchmarks {
namespace {

constexpr std::size_t tasks = 64;

struct instruction_loop {
  void (*run)(std::size_t turns);
  /// In one turn.
  double products;
};

#ifdef __x86_64__
// Twelve independent sums hide the latency of any of these instructions. `\sum` names the register.
#define TROUPE_LOOP_OF(instructions)                                                             \
  [](std::size_t turns) {                                                                        \
    asm volatile("vzeroall\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" instructions               \
                 "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                           \
                 : "+r"(turns)                                                                   \
                 :                                                                               \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                \
  }

std::optional<instruction_loop> loop_for(std::string_view kernels, engine::quantization format) {
  const bool is_int8 = format == engine::quantization::int8;
  if (kernels == "avx2" && is_int8) {
    return {{TROUPE_LOOP_OF("vpmaddwd %%ymm14, %%ymm15, %%ymm13\n"
                            "vpaddd %%ymm13, %%ymm\\sum, %%ymm\\sum"),
             12 * 16}};
  }
  if (kernels == "avx2") {
    return {{TROUPE_LOOP_OF("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\sum"), 12 * 8}};
  }
  if (kernels.starts_with("avx512") && is_int8) {
    return {{TROUPE_LOOP_OF("vpdpbusd %%zmm14, %%zmm15, %%zmm\\sum"), 12 * 64}};
  }
  if (kernels == "avx512") {
    return {{TROUPE_LOOP_OF("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\sum"), 12 * 16}};
  }
  if (kernels == "avx512-bf16") {
    return {{TROUPE_LOOP_OF("vdpbf16ps %%zmm14, %%zmm15, %%zmm\\sum"), 12 * 32}};
  }
  return std::nullopt;
}
#else
std::optional<instruction_loop> loop_for(std::string_view /*kernels*/,
                                         engine::quantization /*format*/) {
  return std::nullopt;
}
#endif

using quarter_line = std::uint64_t __attribute__((vector_size(16)));

/// Loads every byte, from `streams` neighbouring runs of `length` bytes in turn.
/// Returns how many those were.
template <std::size_t streams>
std::size_t read_lines(const std::byte* start, std::size_t bytes, std::size_t length) {
  std::size_t first = 0;
  for (; first + (streams * length) <= bytes; first += streams * length) {
    for (std::size_t offset = 0; offset < length; offset += engine::cpu::cache_line_bytes) {
#pragma GCC unroll 8
      for (std::size_t stream = 0; stream < streams; ++stream) {
        const auto* line = reinterpret_cast<const volatile quarter_line*>(
            start + first + (stream * length) + offset);
#pragma GCC unroll 4
        for (std::size_t part = 0; part < 4; ++part) {
          [[maybe_unused]] const quarter_line value = line[part];
        }
      }
    }
  }
  return first;
}

} // namespace

template <class Body>
double ceilings::seconds_of(const Body& body) {
  const auto start = std::chrono::steady_clock::now();
  threads_.for_each(tasks, [&](std::size_t task, std::size_t /*thread*/) { body(task); });
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::optional<double> ceilings::matrix_rate(std::string_view kernels, engine::quantization format) {
  const std::optional<instruction_loop> loop = loop_for(kernels, format);
  if (!loop) {
    return std::nullopt;
  }
  const std::size_t turns = 1'000'000 * threads_.size();
  return 2 * loop->products * static_cast<double>(turns * tasks) /
         seconds_of([&](std::size_t /*task*/) { loop->run(turns); });
}

double ceilings::memory_bandwidth(std::span<const std::byte> memory) {
  const std::size_t part = memory.size() / tasks;
  double best = 0;
  for (const auto read : {read_lines<1>, read_lines<2>, read_lines<3>, read_lines<4>}) {
    // Odd numbers of pages, so that the streams do not meet in one bank.
    for (const std::size_t pages : {9, 25, 141}) {
      std::atomic<std::size_t> bytes = 0;
      const double seconds = seconds_of([&](std::size_t task) {
        bytes += read(memory.data() + (task * part), part, pages * 4096);
      });
      best = std::max(best, static_cast<double>(bytes) / seconds);
    }
  }
  return best;
}

} // namespace troupe::benchmarks
