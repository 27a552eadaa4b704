# What `cmake --install` and CPack need to give find_package(gantry).

include(CMakePackageConfigHelpers)

set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/gantry)
set(generated ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/gantryConfig.cmake.in ${generated}/gantryConfig.cmake @ONLY)
write_basic_package_version_file(${generated}/gantryConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS gantry EXPORT gantryTargets)
install(EXPORT gantryTargets NAMESPACE gantry:: DESTINATION ${destination})
install(FILES ${generated}/gantryConfig.cmake ${generated}/gantryConfigVersion.cmake cmake/cccl.cmake cmake/cxx20.cmake
        DESTINATION ${destination})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME gantry-${PROJECT_VERSION}-cuda${CUDAToolkit_VERSION_MAJOR}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
