# find_package, in an unpacked CPack archive.

include(${CMAKE_CURRENT_LIST_DIR}/consume.cmake)
run(${CMAKE_CPACK_COMMAND} --config ${BUILD}/CPackConfig.cmake -B ${SCRATCH}/packed)
file(GLOB archive ${SCRATCH}/packed/*.tar.gz)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${SCRATCH}/unpacked)
file(REMOVE_RECURSE ${SCRATCH}/packed)
file(GLOB prefix ${SCRATCH}/unpacked/gantry-*)
consume(-DCMAKE_PREFIX_PATH=${prefix})
