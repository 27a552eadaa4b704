# Fails if one of NAMES is included by no file under TESTS.

file(GLOB_RECURSE sources ${TESTS}/*.cpp ${TESTS}/*.cu)
foreach(source IN LISTS sources)
  file(STRINGS ${source} lines REGEX "^#include \"snippets/")
  string(APPEND included "${lines}")
endforeach()
foreach(name IN LISTS NAMES)
  string(FIND "${included}" "\"snippets/${name}\"" found)
  if(found EQUAL -1)
    message(SEND_ERROR "No test runs this snippet. Add a case with #include \"snippets/${name}\" to tests/docs/manual.cu.")
  endif()
endforeach()
