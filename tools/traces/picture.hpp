#pragma once

#include <string>

#include "traces/player.hpp"

namespace gantry::traces {

/// As "12.5 MiB".
std::string bytes_text(std::size_t bytes);

/// Plays `trace` on a fresh player, and draws the space with the highest peak as SVG: live and reserved bytes
/// over time, and the address map at the peak.
std::string draw(const trace_t& trace, player_t& player);

}  // namespace gantry::traces
