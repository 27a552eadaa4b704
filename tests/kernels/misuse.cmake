# Builds misuse.cu, and passes if each misuse in it gives its plain message and nothing else is an error.
execute_process(COMMAND ${CMAKE_COMMAND} --build ${build} --target test_kernels_misuse
                RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
set(expected
  "the operator must take two items and return one"
  "the output cannot be written"
  "the lambda's result would narrow"
  "transform's operator must take one item from each input"
  "transform's function must take an index"
  "__host__ function\\(\"operator\\+\"\\) from a __device__ function")
foreach(text IN LISTS expected)
  if(NOT output MATCHES "error: [^\n]*${text}")
    message(FATAL_ERROR "No error says \"${text}\":\n${output}")
  endif()
endforeach()
string(REGEX MATCHALL "error: " errors "${output}")
list(LENGTH errors count)
list(LENGTH expected expected_count)
if(NOT failed OR NOT count EQUAL expected_count)
  message(FATAL_ERROR "Expected ${expected_count} errors, but got ${count}:\n${output}")
endif()
