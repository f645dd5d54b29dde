find_package(prometheus-cpp REQUIRED)
find_library(CIVETWEB civetweb REQUIRED)

perigee_library(ops perigee_jobs)
target_link_libraries(perigee_ops PRIVATE prometheus-cpp::core "${CIVETWEB}")
