# Builds _ptosim, the package through which Python calls the library: a shared object, and cffi
# declarations generated from the headers.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(package ${CMAKE_CURRENT_BINARY_DIR}/_ptosim)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(ptosim_python MODULE ${native_sources} ${package}/__init__.py)
target_link_libraries(ptosim_python PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,ptosim>)
target_link_options(ptosim_python PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined)
set_target_properties(ptosim_python PROPERTIES OUTPUT_NAME ptosim LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_command(
  OUTPUT ${package}/__init__.py
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/native/declare.py ${CMAKE_C_COMPILER}
          ${package}/__init__.py ${CMAKE_CURRENT_BINARY_DIR}/declarations.d
  DEPENDS native/declare.py
  DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/declarations.d
  VERBATIM)

if(SKBUILD)
  install(TARGETS ptosim_python DESTINATION _ptosim COMPONENT python)
  install(FILES ${package}/__init__.py DESTINATION _ptosim COMPONENT python)
  install(TARGETS ptosim_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()
