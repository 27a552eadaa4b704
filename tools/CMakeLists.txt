find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
include(traces/traces.cmake)

add_executable(gantry_command main.cpp devices.cpp device_rates.cu replay.cpp)
gantry_private_settings(gantry_command)
set_target_properties(gantry_command PROPERTIES OUTPUT_NAME gantry)
target_compile_definitions(gantry_command PRIVATE GANTRY_VERSION="${PROJECT_VERSION}")
target_link_libraries(gantry_command PRIVATE gantry::gantry CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
target_link_libraries(gantry_command PRIVATE gantry_simulator gantry_traces)
install(TARGETS gantry_command)
# It is installed, and must run on any card.
set_target_properties(gantry_command PROPERTIES CUDA_ARCHITECTURES 75)
