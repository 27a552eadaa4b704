# All ranks run on this machine and talk over loopback alone, however few its cores are.
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm_rsh_agent=false
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=^openib,ofi,uct OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
  NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1)

# mpi_test(<name> <host|gpu|any> <ranks> <program> [<argument>...])
function(mpi_test name target ranks program)
  add_test(NAME distributed.${name}.${target}
           COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}> ${ARGN})
  gantry_runs_on(${target} distributed.${name}.${target})
  set_tests_properties(distributed.${name}.${target} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 120)
endfunction()

add_library(test_distributed_world OBJECT world.cpp)
gantry_private_settings(test_distributed_world)
target_link_libraries(test_distributed_world PUBLIC gantry_test_support gantry::distributed)
gantry_test(distributed.folds SOURCES folds.cu LINK test_distributed_world)
gantry_test(distributed.losses SOURCES losses.cpp LINK test_distributed_world)

foreach(ranks 1 2 3)
  mpi_test(folds.${ranks}_ranks host ${ranks} test_distributed_folds -- host)
endforeach()
if(TARGET distributed_offsets)
  mpi_test(example any 1 distributed_offsets)
  mpi_test(example host 3 distributed_offsets)
  set_property(TEST distributed.example.host APPEND PROPERTY ENVIRONMENT CUDA_VISIBLE_DEVICES=)
endif()
if(gantry_has_nccl)
  foreach(ranks 1 3)
    mpi_test(folds.${ranks}_ranks gpu ${ranks} test_distributed_folds -- gpu)
  endforeach()
endif()

# Open MPI would otherwise end the whole job when a rank leaves.
list(APPEND environment OMPI_MCA_orte_allowed_exit_without_sync=1 PRTE_MCA_prte_allowed_exit_without_sync=1)
foreach(case never_joins skips_a_call dies)
  mpi_test(${case} host 3 test_distributed_losses --run_test=${case} -- host)
endforeach()
if(gantry_has_nccl)
  foreach(case never_joins skips_a_call dies skips_a_replay skips_the_first_call skips_a_non_blocking_call)
    mpi_test(${case} gpu 3 test_distributed_losses --run_test=${case} -- gpu)
    # Setting NCCL up must fit in their short timeout, which beside other tests it may not.
    set_tests_properties(distributed.${case}.gpu PROPERTIES RUN_SERIAL ON)
  endforeach()
endif()
