cmake_minimum_required(VERSION 3.25)
project(ptosim VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A cycle-approximate simulator of an Ascend-class NPU")

option(PTOSIM_TESTS "Build the tests and examples" ON)
option(PTOSIM_PYTHON "Build the Python binding, which needs cffi" OFF)
option(PTOSIM_WERROR "Treat warnings as errors" OFF)
set(PTOSIM_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
set(dependencies jansson sleef yaml-0.1 zlib)
pkg_check_modules(PTOSIM_DEPS REQUIRED IMPORTED_TARGET ${dependencies})

add_compile_definitions(_GNU_SOURCE PTO_VERSION="${PROJECT_VERSION}")
# Without contraction, results do not depend on whether the host has fused multiply-add.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
                    -fno-math-errno -fno-semantic-interposition
                    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                    $<$<BOOL:${PTOSIM_WERROR}>:-Werror>)
if(PTOSIM_SANITIZE)
  add_compile_options(-fsanitize=${PTOSIM_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${PTOSIM_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)

include(cmake/embed.cmake)
include(cmake/simd.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     base/*.c isa/*.c models/*.c traces/*.c kernels/*.c sim/*.c)
list(FILTER library_sources EXCLUDE REGEX "/(isa/simd|sim/cli)/")
if(NOT PTOSIM_SANITIZE) # the references are plain loops, which these options vectorise
  file(GLOB golden_sources kernels/golden/*.c)
  set_source_files_properties(${golden_sources} PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()
add_library(ptosim STATIC ${library_sources} ${simd_objects})
target_link_libraries(ptosim PUBLIC PkgConfig::PTOSIM_DEPS Threads::Threads ${CMAKE_DL_LIBS} csv m)

file(GLOB cli_sources CONFIGURE_DEPENDS sim/cli/*.c)
add_executable(ptosim_cli ${cli_sources})
set_target_properties(ptosim_cli PROPERTIES OUTPUT_NAME ptosim)
target_link_libraries(ptosim_cli PRIVATE ptosim)

if(PTOSIM_PYTHON)
  add_subdirectory(python)
endif()

if(PTOSIM_SANITIZE MATCHES fuzzer-no-link)
  add_executable(ptosim_fuzzer tests/fuzz/fuzzer.c tests/fuzz/targets.c)
  target_link_libraries(ptosim_fuzzer PRIVATE ptosim -fsanitize=fuzzer)
endif()

include(cmake/systemc.cmake)
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(PTOSIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
