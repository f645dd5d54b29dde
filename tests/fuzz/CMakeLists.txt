# libFuzzer's program. It takes single files from the upper layers, which spares it gRPC and the
# stores. Without PERIGEE_FUZZ, the same targets are part of the tests.
perigee_sources(sources)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
set(fuzzed
  cli/interrupt.cc
  cli/shell/expression.cc cli/shell/input.cc cli/shell/scanner.cc cli/shell/syntax.cc
  registry/definition.cc registry/functions/data_type.cc registry/functions/declaration.cc
  registry/packages/archive.cc registry/packages/package.cc registry/packages/udt.cc
  registry/properties.cc)
list(TRANSFORM fuzzed PREPEND "${PROJECT_SOURCE_DIR}/")
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

add_library(perigee_fuzzed STATIC ${fuzzed})
target_link_libraries(perigee_fuzzed PUBLIC perigee_runtime PkgConfig::libzip PkgConfig::re2)

add_executable(perigee_fuzz ${sources})
# The fuzzer is to explore Perigee, not the checks.
target_compile_options(perigee_fuzz PRIVATE -fno-sanitize=fuzzer-no-link)
target_link_options(perigee_fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(perigee_fuzz PRIVATE perigee_fuzzed)
