perigee_library(api perigee_access)
