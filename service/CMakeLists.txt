perigee_library(service FLAT perigee_grpc)
