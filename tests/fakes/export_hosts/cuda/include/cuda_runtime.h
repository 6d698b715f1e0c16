#include "cuda_runtime_api.h"

#define __global__
