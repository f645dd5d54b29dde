find_package(GTest REQUIRED)

# Tests compile much faster unoptimised, and the code that they test is optimised all the same.
add_compile_options(-O0)

add_subdirectory(support)

# The files in and below tests/NAME as the program NAME_test, linked with the remaining arguments.
# It runs in the project's root, so tests name files by their paths from there.
function(perigee_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE perigee_test_support GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

perigee_test(base perigee_base)
perigee_test(record perigee_record)
perigee_test(store perigee_store)
perigee_test(runtime perigee_runtime)
perigee_test(cli perigee_cli)
add_dependencies(cli_test perigee)
perigee_test(registry perigee_registry)
perigee_test(engine perigee_engine)
perigee_test(service perigee_test_service)
perigee_test(jobs perigee_test_service)
add_dependencies(jobs_test perigee)
perigee_test(transport perigee_test_service)
target_sources(transport_test PRIVATE jobs/sets.cc)
add_dependencies(transport_test perigee)
perigee_test(durability perigee_test_service)
target_sources(durability_test PRIVATE jobs/sets.cc)
add_dependencies(durability_test perigee)
perigee_test(fuzz perigee_cli PkgConfig::re2)
perigee_test(soak perigee_test_service)
target_sources(soak_test PRIVATE jobs/sets.cc)
add_dependencies(soak_test perigee)
