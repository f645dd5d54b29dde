cmake_minimum_required(VERSION 3.25)
project(perigee VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

option(PERIGEE_SANITIZE "Build with ASan and UBSan" OFF)
option(PERIGEE_FUZZ "With PERIGEE_SANITIZE and Clang, build for libFuzzer" OFF)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each layer uses only those before it.
add_subdirectory(base)
add_subdirectory(record)
add_subdirectory(store)
add_subdirectory(runtime)
add_subdirectory(registry)
add_subdirectory(proto)
add_subdirectory(service)
add_subdirectory(cli)

include(cmake/install.cmake)

include(CTest)
if(PERIGEE_FUZZ)
  add_subdirectory(tests/fuzz)
elseif(BUILD_TESTING)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
