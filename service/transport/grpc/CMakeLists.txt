pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)

perigee_library(grpc perigee_api PkgConfig::grpc)
