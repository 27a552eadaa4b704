# FetchContent from a git URL, as shared libraries. The repository holds only the library's folders, and the
# other dependencies are hidden, so a subproject that wanted more would fail.

include(${CMAKE_CURRENT_LIST_DIR}/consume.cmake)
foreach(part CMakeLists.txt alloc cmake context interop kernels)
  file(COPY ${SOURCE}/${part} DESTINATION ${SCRATCH}/repository)
endforeach()
unset(ENV{GIT_DIR})  # Both are set inside a git hook.
unset(ENV{GIT_INDEX_FILE})
set(git git -C ${SCRATCH}/repository -c user.name=test -c user.email=test@example.org -c commit.gpgSign=false)
run(${git} init --quiet --initial-branch=main)
run(${git} add .)
run(${git} commit --quiet --no-verify --message Gantry)

set(hidden Boost CLI11 MPI benchmark fmt nlohmann_json)
list(TRANSFORM hidden REPLACE ".+" "-DCMAKE_DISABLE_FIND_PACKAGE_\\0=ON")
consume(-DGANTRY_URL=file://${SCRATCH}/repository -DBUILD_SHARED_LIBS=ON ${hidden} --no-warn-unused-cli
        -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0)  # A third of the time.
