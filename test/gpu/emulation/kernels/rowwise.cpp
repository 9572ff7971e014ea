#include "test/gpu/emulation/device_side.hpp"

#include "engine/cuda/kernels/rowwise.cu"
