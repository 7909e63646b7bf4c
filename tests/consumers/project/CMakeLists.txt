cmake_minimum_required(VERSION 3.19)
project(consumer CXX)

find_package(statekit ${WANTED} REQUIRED COMPONENTS formats)
add_executable(core core.cpp)
target_link_libraries(core PRIVATE statekit::statekit)
add_executable(formats formats.cpp)
target_link_libraries(formats PRIVATE statekit::formats)
