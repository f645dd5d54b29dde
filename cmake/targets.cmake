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
  set(sanitizers $<IF:$<BOOL:${PERIGEE_SANITIZE_THREADS}>,thread,address$<COMMA>undefined>)
  add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${sanitizers})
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

# Stops the build if one of `files` includes a header from a folder that is not in `folders`.
function(perigee_check_includes files folders)
  foreach(file IN LISTS files)
    file(STRINGS "${file}" lines REGEX "^#include \"(base|record|store|runtime|registry|service|cli)/")
    foreach(line IN LISTS lines)
      string(REGEX MATCH "service/transport/[a-z]+|service/[a-z]+/|[a-z]+/" folder "${line}")
      string(REGEX REPLACE "/$" "" folder "${folder}")
      if(NOT folder IN_LIST folders)
        message(SEND_ERROR "${file} has `${line}`, but its library does not use ${folder}.")
      endif()
    endforeach()
  endforeach()
endfunction()

# The current folder as the library perigee_NAME, linked with the remaining arguments. It may include
# only its own headers and those of the libraries that it links, so folders cannot form a cycle.
# With FLAT, the folders below it are not part of it.
function(perigee_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg FLAT "" "")
  if(arg_FLAT)
    file(GLOB files CONFIGURE_DEPENDS *.cc *.h)
  else()
    file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cc *.h)
  endif()
  add_library(perigee_${name} STATIC ${files})
  target_link_libraries(perigee_${name} PUBLIC perigee_options ${arg_UNPARSED_ARGUMENTS})

  file(RELATIVE_PATH folders "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  foreach(library IN LISTS arg_UNPARSED_ARGUMENTS)
    if(library MATCHES "^perigee_")
      get_target_property(theirs ${library} PERIGEE_FOLDERS)
      list(APPEND folders ${theirs})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set_target_properties(perigee_${name} PROPERTIES PERIGEE_FOLDERS "${folders}")
  perigee_check_includes("${files}" "${folders}")
endfunction()
