find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.c support/*.c fuzz/targets.c)
add_executable(ptosim_tests ${test_sources} support/bridge.cpp)
target_compile_options(ptosim_tests PRIVATE -fexceptions -O1)
target_compile_definitions(ptosim_tests PRIVATE TEST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(ptosim_tests PRIVATE ptosim GTest::gtest_main)
gtest_discover_tests(ptosim_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

# SystemC brings its own main, and these tests share one elaboration.
add_executable(ptosim_systemc_tests systemc/npu_test.cpp)
target_compile_options(ptosim_systemc_tests PRIVATE -O0)
target_link_libraries(ptosim_systemc_tests PRIVATE ptosim_systemc GTest::gtest)
add_test(NAME systemc COMMAND ptosim_systemc_tests)
