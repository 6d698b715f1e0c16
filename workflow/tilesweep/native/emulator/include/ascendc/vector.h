// The vector unit's intrinsics. docs/vector.md lists them.
#pragma once

#include "ascendc/vector/activations.h"
#include "ascendc/vector/arithmetic.h"
#include "ascendc/vector/cast.h"
#include "ascendc/vector/compare.h"
#include "ascendc/vector/fill.h"
#include "ascendc/vector/gather.h"
#include "ascendc/vector/mask.h"
#include "ascendc/vector/matrix.h"
#include "ascendc/vector/reduce.h"
#include "ascendc/vector/scalar.h"
#include "ascendc/vector/sort.h"
#include "ascendc/vector/transpose.h"
