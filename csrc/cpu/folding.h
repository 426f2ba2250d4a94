// Fusions that need the weights' values, which the plans of other back ends may not have.
#pragma once

#include "engine/plan.h"

namespace fastsr::cpu {

// Turns outer(inner(x) + enlarged(c)), with two 1x1 convolutions as in ESA, into
// (outer inner)(x) + enlarged(outer(c)): one pass at the full size where there were three.
Plan fold_projections(Plan plan);

}  // namespace fastsr::cpu
