// The caller's source of random numbers.
#pragma once

#include <functional>
#include <span>

namespace parzen {

/// Fills its argument with independent random numbers, of the distribution that the function taking it names.
/// It is called on the calling thread only.
using Variates = std::function<void(std::span<double>)>;

}  // namespace parzen
