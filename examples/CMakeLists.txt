# Each C file is a program, and a test that passes if it exits with 0.
file(GLOB example_sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS example_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ptosim)
  add_test(NAME examples.${name} COMMAND ${name})
endforeach()
