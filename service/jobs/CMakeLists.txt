find_package(spdlog REQUIRED)

perigee_library(jobs perigee_engine perigee_wire spdlog::spdlog)
