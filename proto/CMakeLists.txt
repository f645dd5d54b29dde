# Only the messages are generated: the transport serves and calls methods through their descriptors.
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto HINTS "${PERIGEE_GRPC_PROTO_DIR}" REQUIRED)

file(GLOB_RECURSE api CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  perigee/*.proto internal/*.proto)
list(TRANSFORM api PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" OUTPUT_VARIABLE api_files)
set(protos ${api} grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto
  grpc/reflection/v1alpha/reflection.proto)

set(out "${PROJECT_BINARY_DIR}/generated")
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${out}/\\1.pb.cc" OUTPUT_VARIABLE sources)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${out}/\\1.pb.h" OUTPUT_VARIABLE headers)
file(MAKE_DIRECTORY "${out}")
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I "${CMAKE_CURRENT_SOURCE_DIR}" -I "${GRPC_PROTO_DIR}"
          --cpp_out "${out}" ${protos}
  DEPENDS ${api_files}
  COMMENT "Generating the API's messages")
add_custom_target(perigee_proto_sources DEPENDS ${sources})

add_library(perigee_proto STATIC ${sources})
add_dependencies(perigee_proto perigee_proto_sources)
target_include_directories(perigee_proto SYSTEM PUBLIC "${out}")
target_link_libraries(perigee_proto PUBLIC protobuf::libprotobuf)
set_target_properties(perigee_proto PROPERTIES UNITY_BUILD OFF)
