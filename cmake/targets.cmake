# How Perigee's own targets are compiled.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# GCC's -O2 vectorises only loops whose length it knows.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -fvect-cost-model=dynamic")
else()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()

if(PERIGEE_SANITIZE)
  # NDEBUG stays: abseil's containers must have the layout that Debian's library was built with.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -DNDEBUG")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PERIGEE_FUZZ)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG")
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_library(perigee_options INTERFACE)
target_include_directories(perigee_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_options(perigee_options INTERFACE
  -Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
  # GCC 12 reports these falsely inside std::string and std::optional.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
# GCC 14 takes `for (... : value.as_list())` for a reference to a temporary that has gone.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  target_compile_options(perigee_options INTERFACE -Wno-dangling-reference)
endif()
# Debian 13's abseil deprecates HexStringToBytes, and Debian 12's lacks what replaces it.
if(absl_VERSION VERSION_GREATER_EQUAL 20240722)
  target_compile_options(perigee_options INTERFACE -Wno-deprecated-declarations)
endif()

# Sets `variable` to every source file in and below the current folder.
function(perigee_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# The current folder as the library perigee_NAME, linked with the remaining arguments.
function(perigee_library name)
  perigee_sources(sources)
  add_library(perigee_${name} STATIC ${sources})
  target_link_libraries(perigee_${name} PUBLIC perigee_options ${ARGN})
endfunction()
