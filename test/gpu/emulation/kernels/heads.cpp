#include "test/gpu/emulation/device_side.hpp"

#include "engine/cuda/kernels/heads.cu"
