// The whole public interface.
#pragma once

#include "parzen/bernoulli.hpp"
#include "parzen/config.hpp"
#include "parzen/cumulative.hpp"
#include "parzen/domain.hpp"
#include "parzen/gaussian.hpp"
#include "parzen/grid.hpp"
#include "parzen/histogram.hpp"
#include "parzen/kde.hpp"
#include "parzen/levels.hpp"
#include "parzen/marginal.hpp"
#include "parzen/monitor.hpp"
#include "parzen/points.hpp"
#include "parzen/probability.hpp"
#include "parzen/sampler.hpp"

#include "parzen/regression.hpp"
#include "parzen/regression_bandwidth.hpp"
#include "parzen/select.hpp"
#include "parzen/standard_error.hpp"
