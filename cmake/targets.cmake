include(GNUInstallDirs)

# The settings of Gantry's own targets. None of them reaches a user's target.
function(gantry_private_settings target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
endfunction()

# Declares gantry::<name> from the current folder: header-only when no sources follow.
function(gantry_component name)
  if(ARGN)
    add_library(gantry_${name} ${ARGN})
    gantry_private_settings(gantry_${name})
    set_property(TARGET gantry_${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN)  # So that a prefix may move.
    if(GANTRY_QUICK_BUILD)
      gantry_unity_build(gantry_${name})
    endif()
    set(scope PUBLIC)
  else()
    add_library(gantry_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  add_library(gantry::${name} ALIAS gantry_${name})
  set_target_properties(gantry_${name} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(gantry_${name} ${scope}
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(NOT gantry_export)  # An optional component has its own.
    set(gantry_export gantryTargets)
  endif()
  install(TARGETS gantry_${name} EXPORT ${gantry_export})
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

# The next two are for the current folder and those below. This one changes the host code of a Release build.
macro(gantry_optimise level)
  string(REPLACE -O3 ${level} CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  string(REPLACE -O3 ${level} CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
endmacro()

# It halves the time to compile device code that will not be run.
macro(gantry_quick_device_code)
  string(APPEND CMAKE_CUDA_FLAGS " --Ofast-compile=max")
  set(CMAKE_CUDA_ARCHITECTURES 90-virtual)
endmacro()

# Compiles the target's C++ sources as one, so that their headers are read once. The lint still reads each alone.
function(gantry_unity_build target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()
