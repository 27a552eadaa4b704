#pragma once

#include <gantry/context/detail/refuse.hpp>
