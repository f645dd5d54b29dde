find_package(spdlog REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

perigee_sources(sources)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/main.cc")
add_library(perigee_cli STATIC ${sources})
target_link_libraries(perigee_cli PUBLIC perigee_service PRIVATE spdlog::spdlog PkgConfig::libedit
  PkgConfig::re2)

add_executable(perigee main.cc)
target_compile_definitions(perigee PRIVATE PERIGEE_VERSION="${PROJECT_VERSION}")
if(NOT PERIGEE_SANITIZE)
  find_library(MIMALLOC mimalloc REQUIRED)
  # The loader looks for each symbol in some ninety libraries in turn, so those that define the most
  # come first. That takes a quarter off the time to start.
  target_link_libraries(perigee PRIVATE "${MIMALLOC}" -l:libc.so.6 -lstdc++ -lgrpc -lcrypto -lprotobuf
    -lgrpc++ -lspdlog)
endif()
target_link_libraries(perigee PRIVATE perigee_cli)
