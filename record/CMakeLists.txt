perigee_library(record perigee_base PkgConfig::xxhash)
target_compile_definitions(perigee_record PRIVATE MSGPACK_NO_BOOST)
# Its flattened functions would take in the whole library, and minutes to compile.
set_source_files_properties(msgpack.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
