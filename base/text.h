// Making arbitrary bytes safe to put where text is expected.
#pragma once

#include <string>
#include <string_view>

namespace perigee {

bool IsUtf8(std::string_view text);

// `text` as valid UTF-8, cut to about `max_bytes`. Text that is not UTF-8 gets C escapes.
std::string Printable(std::string_view text, size_t max_bytes);

// A user's text for a message or a log: in single quotes, on one line, cut short if it is long.
std::string Quote(std::string_view text);

// Drops the byte-order mark that some editors put at the start of a file.
std::string_view WithoutBom(std::string_view text);

}  // namespace perigee
