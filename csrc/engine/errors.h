#pragma once

#include <sstream>
#include <stdexcept>

namespace fastsr {

// Refuses bad input. Python sees a ValueError whose text is the parts joined.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (holds) return;
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace fastsr
