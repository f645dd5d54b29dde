perigee_library(access perigee_ops OpenSSL::Crypto)
