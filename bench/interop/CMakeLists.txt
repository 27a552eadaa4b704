gantry_bench(interop SOURCES cases.cu)
if(TARGET gantry::c)
  target_link_libraries(bench_interop_cases PUBLIC gantry::c)
endif()
