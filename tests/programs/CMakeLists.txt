# The programs, run as a user runs them.

if(GANTRY_BUILD_EXAMPLES)
  gantry_test(programs.demo SOURCES demo.cpp ON host gpu)
  target_compile_definitions(test_programs_demo PRIVATE DEMO="$<TARGET_FILE:demo>")
  add_dependencies(test_programs_demo demo)
  set_tests_properties(programs.demo.host PROPERTIES COST 30)

  get_property(examples GLOBAL PROPERTY gantry_examples)
  foreach(example IN LISTS examples)
    add_test(NAME examples.${example} COMMAND ${example})
    gantry_runs_on(any examples.${example})
  endforeach()
endif()

if(GANTRY_BUILD_TOOLS)
  find_package(nlohmann_json REQUIRED)
  gantry_test(programs.devices SOURCES devices.cpp LINK nlohmann_json::nlohmann_json ON host gpu)
  target_compile_definitions(test_programs_devices PRIVATE GANTRY="$<TARGET_FILE:gantry_command>")
  add_dependencies(test_programs_devices gantry_command)
endif()
