perigee_library(base absl::statusor absl::strings absl::synchronization fmt::fmt simdjson::simdjson)
