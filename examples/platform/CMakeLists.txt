# A project of its own, which builds against an installed ptosim. See docs/systemc.md.
cmake_minimum_required(VERSION 3.25)
project(platform LANGUAGES C CXX)

find_package(ptosim 0.1 REQUIRED COMPONENTS systemc)
add_executable(platform platform.cpp)
target_link_libraries(platform PRIVATE ptosim::systemc)
