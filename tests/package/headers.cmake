# Compiles each header alone, with the front end only: a .cuh with nvcc, a .hpp with the C++ compiler, a .h as C.

set(c_flags -xc -std=c99 -pedantic-errors -fsyntax-only)
list(FILTER FOLDERS EXCLUDE REGEX "^$")
list(TRANSFORM FOLDERS PREPEND -I)
set(compile.h ${CXX} ${c_flags})
set(compile.hpp ${CXX} -xc++ -std=c++20 -fsyntax-only ${FOLDERS})
set(compile.cuh ${NVCC} -ccbin ${CXX} -x cu -std=c++20 --extended-lambda -ptx --fdevice-syntax-only -o ${SCRATCH}/out ${FOLDERS})

foreach(header IN LISTS HEADERS)
  cmake_path(GET header EXTENSION kind)
  file(WRITE ${SCRATCH}/alone "#include \"${header}\"\n")
  execute_process(COMMAND ${compile${kind}} ${SCRATCH}/alone RESULT_VARIABLE failed)
  if(failed)
    message(SEND_ERROR "${header} does not compile alone")
  endif()
endforeach()
