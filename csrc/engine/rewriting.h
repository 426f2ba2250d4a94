// What back ends need to fuse a plan further.
#pragma once

#include "engine/plan.h"

namespace fastsr {

// Whether it is a plain 1x1 convolution of one source.
bool is_projection(const Stage& stage);

bool is_read_once(const Plan& plan, int value);

// If `value` is a projection whose first step adds a bilinear resize that nothing else reads, the
// value of that resize. Otherwise kNone.
int enlarged_addend(const Plan& plan, int value);

// Removes the stage of a value that is no longer read, and renumbers the later ones.
void erase_stage(Plan& plan, int value);

}  // namespace fastsr
