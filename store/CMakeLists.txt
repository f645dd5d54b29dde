find_package(RocksDB REQUIRED)
pkg_check_modules(liblz4 REQUIRED IMPORTED_TARGET GLOBAL liblz4)

perigee_library(store perigee_record absl::any_invocable absl::flat_hash_set absl::hash
  absl::synchronization absl::time)
# The static RocksDB writes a fifth faster: the shared one looks up a thread-local in each comparison.
target_link_libraries(perigee_store PRIVATE RocksDB::rocksdb PkgConfig::liblz4 PkgConfig::xxhash)

if(NOT EXISTS "${PERIGEE_HIREDIS_DIR}/hiredis/hiredis.c")
  message(FATAL_ERROR "Configure with ./dev build, which fetches hiredis.")
endif()
set(hiredis_sources alloc.c async.c hiredis.c net.c read.c sds.c ssl.c)
list(TRANSFORM hiredis_sources PREPEND "${PERIGEE_HIREDIS_DIR}/hiredis/")
add_library(hiredis STATIC ${hiredis_sources})
set_target_properties(hiredis PROPERTIES UNITY_BUILD OFF)
target_include_directories(hiredis SYSTEM INTERFACE "${PERIGEE_HIREDIS_DIR}")
target_compile_options(hiredis PRIVATE -w)
target_link_libraries(hiredis PUBLIC OpenSSL::SSL)
find_package(spdlog REQUIRED)
target_link_libraries(perigee_store PRIVATE hiredis spdlog::spdlog)

pkg_check_modules(sql_clients REQUIRED IMPORTED_TARGET GLOBAL libpq>=14 libmariadb)
target_link_libraries(perigee_store PRIVATE PkgConfig::sql_clients)
