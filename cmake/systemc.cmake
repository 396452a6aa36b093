# The SystemC module, and the library that `ptosim --engine systemc` loads. Each is one translation
# unit, because SystemC's headers are slow to compile.
pkg_check_modules(PTOSIM_SYSTEMC IMPORTED_TARGET systemc>=2.3)
if(NOT PTOSIM_SYSTEMC_FOUND)
  if(SKBUILD) # a wheel can do without
    return()
  endif()
  message(FATAL_ERROR "SystemC 2.3 or later is needed; on Debian it is libsystemc-dev")
endif()

add_library(ptosim_systemc STATIC sim/systemc/npu.cpp)
target_compile_definitions(ptosim_systemc PUBLIC SC_INCLUDE_DYNAMIC_PROCESSES)
target_compile_features(ptosim_systemc PUBLIC cxx_std_17)
target_link_libraries(ptosim_systemc PUBLIC ptosim PkgConfig::PTOSIM_SYSTEMC)

# It calls the command's own copy of the simulator. sim/cli/engine.c knows where to find it.
add_library(ptosim_engine MODULE sim/systemc/engine.cpp)
target_compile_definitions(ptosim_engine PRIVATE SC_INCLUDE_DYNAMIC_PROCESSES)
target_link_libraries(ptosim_engine PRIVATE PkgConfig::PTOSIM_SYSTEMC)
add_dependencies(ptosim_cli ptosim_engine)
target_link_options(ptosim_cli PRIVATE LINKER:--export-dynamic-symbol=pto_*)
if(SKBUILD)
  install(TARGETS ptosim_engine DESTINATION ${SKBUILD_DATA_DIR}/lib/ptosim COMPONENT python)
endif()
