# What must not compile, against the installed headers. They are system headers, as find_package makes them, so
# nvcc hides its warnings there.

include(${CMAKE_CURRENT_LIST_DIR}/consume.cmake)
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/installed)
set(source ${CMAKE_CURRENT_LIST_DIR}/consumer/misuse.cu)
set(headers -isystem ${SCRATCH}/installed/include)
set(nvcc ${NVCC} -ccbin ${CXX} ${headers} --extended-lambda -ptx -o ${SCRATCH}/out ${source})

# refused(COMMAND <argument>... SAYING <regex>... [ERRORS <count>])
function(refused)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" ERRORS "COMMAND;SAYING")
  execute_process(COMMAND ${arg_COMMAND} RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  foreach(text IN LISTS arg_SAYING)
    if(NOT failed OR NOT output MATCHES "error: [^\n]*${text}")
      message(SEND_ERROR "No error says \"${text}\":\n${output}")
    endif()
  endforeach()
  string(REGEX MATCHALL "error: " errors "${output}")
  list(LENGTH errors count)
  if(arg_ERRORS AND NOT count EQUAL arg_ERRORS)
    message(SEND_ERROR "Expected ${arg_ERRORS} errors, but got ${count}:\n${output}")
  endif()
endfunction()

refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=1 ERRORS 51 SAYING
  "the operator must take two items and return one"
  "the output cannot be written"
  "the lambda's result would narrow"
  "transform's operator must take one item from each input"
  "transform's function must take an index"
  "floating-point result would be truncated"
  "__host__ function\\(\"operator\\+\"\\) from a __device__ function"
  "a GPU has no long double"
  "fill takes the value first"
  "output would cut the items short"
  "operator's parameters would cut the items short"
  "this output cannot hold every item"
  "this standard functor is no order"
  "comparator's parameters would narrow the keys"
  "predicate's parameter would narrow the items"
  "predicate must take an item"
  "comparator must return whether"
  "comparator must take two keys"
  "a GPU cannot call this lambda"
  "a buffer stands where the comparator belongs"
  "the keys have no operator <"
  "the keys have no operator ==")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=2 SAYING "__host__ function\\(\"host_plus_t")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=3 SAYING "__host__ function\\(\"operator")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=4 SAYING "__host__ function\\(\"operator")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=5 SAYING "capture of 'this'")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=6 SAYING "__host__ function\\(\"on_the_host")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=7 SAYING
  "1> ?::operator <" "2> ?::operator \\+" "3> ?::operator <" "4> ?::operator ==")
refused(COMMAND ${nvcc} -std=c++20 -DMISUSE=8 SAYING "__host__ function\\(\"operator<=>")
set(functors 13)
if(EXISTS "${CCCL}/cuda/iterator")
  set(functors 20)
  set(newer_cccl -I${CCCL})
endif()
foreach(n RANGE 1 ${functors})
  list(APPEND hidden_calls "__host__ function\\(\"host_t<\\(int\\)${n}>")
endforeach()
refused(COMMAND ${nvcc} ${newer_cccl} -std=c++20 -DMISUSE=9 SAYING ${hidden_calls}
  "__host__ function\\(\"host_iterator_t::operator \\*")
refused(COMMAND ${nvcc} -std=c++17 ERRORS 1 SAYING "Gantry needs C\\+\\+20")
list(TRANSFORM TOOLKIT PREPEND -I)
refused(COMMAND ${CXX} -xc++ -std=c++20 -fsyntax-only ${headers} ${TOOLKIT} ${source} ERRORS 1 SAYING "need nvcc")
