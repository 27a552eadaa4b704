# find_package, after an install to a prefix that was then moved.

include(${CMAKE_CURRENT_LIST_DIR}/consume.cmake)
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/installed)
file(RENAME ${SCRATCH}/installed ${SCRATCH}/moved)
consume(-DCMAKE_PREFIX_PATH=${SCRATCH}/moved -DDISTRIBUTED=${DISTRIBUTED})
if(DISTRIBUTED)
  run(${SCRATCH}/build/with_mpi)
endif()
if(EXISTS ${SCRATCH}/moved/bin/gantry)
  run(${SCRATCH}/moved/bin/gantry --version)
endif()
file(GLOB_RECURSE module ${SCRATCH}/moved/*/gantry/_library.py)
find_program(python python3)
if(module AND python)
  run(${python} -B ${module})  # It loads the C library.
endif()
