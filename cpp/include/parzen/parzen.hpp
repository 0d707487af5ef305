// The whole public interface.
#pragma once

#include "parzen/config.hpp"
#include "parzen/monitor.hpp"
#include "parzen/points.hpp"
