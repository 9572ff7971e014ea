#include "test/gpu/checks/checks.hpp"

int main(int count, char** arguments) {
  const troupe::engine::cuda::gpu device(0);
  return troupe::test::run_checks(device, count > 1 ? arguments[1] : "") ? 0 : 1;
}
