# `cmake --install`: the command, the libraries, their headers, a CMake package and pkg-config files.
# Everything is found relative to the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

# So that building the command alone, as scripts/ptosim does, leaves a tree that can be installed.
if(NOT PTOSIM_SANITIZE)
  add_dependencies(ptosim_cli ptosim_systemc)
endif()

install(TARGETS ptosim_cli DESTINATION bin)
install(TARGETS ptosim_engine DESTINATION lib/ptosim)

set_target_properties(ptosim_systemc PROPERTIES EXPORT_NAME systemc)
install(TARGETS ptosim EXPORT ptosim DESTINATION lib INCLUDES DESTINATION include/ptosim)
install(TARGETS ptosim_systemc EXPORT ptosim-systemc DESTINATION lib)

# The headers that the manual names, and whatever those include.
set(headers
    base/file.h isa/print.h kernels/kernel.h kernels/matmul_emit.h kernels/spmd.h
    kernels/tensor/extend.h kernels/tensor/tensor.h sim/explore/sweep.h sim/record.h
    sim/report/json.h sim/report/profile.h sim/report/summary.h sim/systemc/npu.hpp
    traces/emitter.h traces/pto/source.h traces/tensor_file.h)
set(installed_headers)
while(headers)
  list(POP_FRONT headers header)
  if(NOT header IN_LIST installed_headers)
    list(APPEND installed_headers ${header})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION include/ptosim/${folder})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
    file(STRINGS ${header} includes REGEX "^#include \"")
    list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
    list(APPEND headers ${includes})
  endif()
endwhile()

set(generated ${PROJECT_BINARY_DIR}/generated)
list(JOIN dependencies " " dependency_names)
configure_file(cmake/ptosim-config.cmake.in ${generated}/ptosim-config.cmake @ONLY)
write_basic_package_version_file(${generated}/ptosim-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${generated}/ptosim-config.cmake ${generated}/ptosim-config-version.cmake
        DESTINATION lib/cmake/ptosim)
foreach(name ptosim ptosim-systemc)
  install(EXPORT ${name} NAMESPACE ptosim:: FILE ${name}-targets.cmake DESTINATION lib/cmake/ptosim)
  configure_file(cmake/${name}.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION lib/pkgconfig)
endforeach()
