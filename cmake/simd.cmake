# Builds isa/simd/ once for each instruction set; isa/simd.c picks one at run time.
file(GLOB simd_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/isa/simd/*.c)

function(add_simd_path name)
  add_library(ptosim_simd_${name} OBJECT ${simd_sources})
  target_compile_definitions(ptosim_simd_${name} PRIVATE PTO_SIMD_PATH=${name})
  target_compile_options(ptosim_simd_${name} PRIVATE
                         -fopenmp-simd -fno-trapping-math -fno-strict-aliasing -Wno-psabi ${ARGN})
  # These loops parse nothing, and would take most of a fuzzer's time, to build and to run.
  if(PTOSIM_SANITIZE MATCHES fuzzer-no-link)
    target_compile_options(ptosim_simd_${name} PRIVATE -fno-sanitize=fuzzer-no-link,undefined)
  endif()
  set(simd_objects ${simd_objects} $<TARGET_OBJECTS:ptosim_simd_${name}> PARENT_SCOPE)
endfunction()

add_simd_path(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_simd_path(avx2 -march=x86-64-v3)
  add_simd_path(avx512 -march=x86-64-v4 -mprefer-vector-width=512)
endif()
