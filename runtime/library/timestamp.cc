#include "runtime/library/timestamp.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "runtime/library/time_zone.h"

namespace perigee::library {
namespace {

constexpr std::array<std::string_view, 12> kMonths = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
// In the order of absl::Weekday.
constexpr std::array<std::string_view, 7> kWeekdays = {
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};
constexpr std::array<std::string_view, 2> kHalvesOfDay = {"AM", "PM"};

// A run of one pattern letter, a bracket, or with a count of 0, a byte that stands for itself.
struct Piece {
  char letter;
  int count;

  bool is(char bracket) const { return count > 0 && letter == bracket; }
};
using Pieces = std::span<const Piece>;

// 0 for a letter that means nothing here.
int LongestRun(char letter) {
  const auto among = [letter](std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  if (letter == 'S') return 9;
  if (among("yuME")) return 4;
  if (among("DXxZ")) return 3;
  if (among("dHhmsV")) return 2;
  return letter == 'a' ? 1 : 0;
}

// Valid until this thread's next call.
absl::StatusOr<Pieces> PiecesOf(std::string_view pattern) {
  thread_local std::vector<Piece> pieces;
  pieces.clear();
  const auto invalid = [pattern](std::string_view why) {
    return Error(kInvalidValue, "invalid timestamp pattern {}: {}", Quote(pattern), why);
  };
  if (pattern.size() > kMaxTimestampPatternBytes) {
    return invalid(fmt::format("the limit is {} bytes", kMaxTimestampPatternBytes));
  }
  bool quoted = false;
  int open = 0;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (pattern.substr(at).starts_with("''")) {
      pieces.push_back({pattern[++at], 0});
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (!quoted && (c == '[' || c == ']')) {
      open += c == '[' ? 1 : -1;
      if (open < 0) break;
      pieces.push_back({c, 1});
    } else if (!quoted && absl::ascii_isalpha(c)) {
      const size_t run = std::min(pattern.find_first_not_of(c, at), pattern.size()) - at;
      if (std::cmp_greater(run, LongestRun(c))) {
        return invalid(
            fmt::format("{} is not a field; text goes in single quotes", pattern.substr(at, run)));
      }
      pieces.push_back({c, static_cast<int>(run)});
      at += run - 1;
    } else {
      pieces.push_back({c, 0});
    }
  }
  if (quoted) return invalid("a quote is never closed");
  if (open != 0) return invalid("its brackets do not pair up");
  return Pieces(pieces);
}

std::string_view NameFor(Piece piece, std::string_view name) {
  return piece.count == 4 ? name : name.substr(0, 3);
}

// What has been read of a text. An optional section that does not fit leaves it as it was.
struct Reading {
  bool Read(Pieces pieces);
  bool ReadPiece(Piece piece);
  bool Word(std::string_view word);
  bool Name(Piece piece, std::span<const std::string_view> names, std::optional<int>& index);
  bool Digits(size_t fewest, size_t most, std::optional<int>& number);
  bool Fraction();
  bool ZoneName();
  absl::StatusOr<absl::CivilSecond> Civil() const;

  std::string_view rest;
  std::optional<int> year, month, day, day_of_year, weekday;
  std::optional<int> hour, clock_hour, half_of_day, minute, second, millisecond;
  std::optional<int> offset;
  std::string_view zone;
};

bool Reading::Read(Pieces pieces) {
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!pieces[i].is('[')) {
      if (!ReadPiece(pieces[i])) return false;
      continue;
    }
    const size_t first = i + 1;
    for (int open = 1; open > 0;) {
      ++i;
      open += static_cast<int>(pieces[i].is('[')) - static_cast<int>(pieces[i].is(']'));
    }
    if (Reading attempt = *this; attempt.Read(pieces.subspan(first, i - first))) *this = attempt;
  }
  return true;
}

bool Reading::ReadPiece(Piece piece) {
  if (piece.count == 0) return Word({&piece.letter, 1});
  switch (piece.letter) {
    case 'y':
    case 'u':
      if (piece.count != 2) return Digits(piece.count, 4, year);
      if (!Digits(2, 2, year)) return false;
      *year += 2000;
      return true;
    case 'M':
      if (piece.count <= 2) return Digits(piece.count, 2, month);
      if (!Name(piece, kMonths, month)) return false;
      ++*month;
      return true;
    case 'd':
      return Digits(piece.count, 2, day);
    case 'D':
      return Digits(piece.count, 3, day_of_year);
    case 'E':
      return Name(piece, kWeekdays, weekday);
    case 'a':
      return Name(piece, kHalvesOfDay, half_of_day);
    case 'H':
      return Digits(piece.count, 2, hour);
    case 'h':
      return Digits(piece.count, 2, clock_hour);
    case 'm':
      return Digits(piece.count, 2, minute);
    case 's':
      return Digits(piece.count, 2, second);
    case 'S':
      return Fraction();
    case 'V':
      return ZoneName();
    default:
      offset = TakeUtcOffset(rest);
      return offset.has_value();
  }
}

bool Reading::Word(std::string_view word) {
  if (!std::ranges::equal(rest.substr(0, word.size()), word, {}, absl::ascii_tolower,
                          absl::ascii_tolower)) {
    return false;
  }
  rest.remove_prefix(word.size());
  return true;
}

bool Reading::Name(Piece piece, std::span<const std::string_view> names,
                   std::optional<int>& index) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (Word(NameFor(piece, names[i]))) {
      index = static_cast<int>(i);
      return true;
    }
  }
  return false;
}

bool Reading::Digits(size_t fewest, size_t most, std::optional<int>& number) {
  size_t count = 0;
  number = 0;
  for (; count < std::min(most, rest.size()) && absl::ascii_isdigit(rest[count]); ++count) {
    number = *number * 10 + (rest[count] - '0');
  }
  rest.remove_prefix(count);
  return count >= fewest;
}

bool Reading::Fraction() {
  const size_t before = rest.size();
  if (!Digits(1, 3, millisecond)) return false;
  for (size_t digits = before - rest.size(); digits < 3; ++digits) *millisecond *= 10;
  std::optional<int> finer;
  return Digits(0, 6, finer);
}

bool Reading::ZoneName() {
  size_t end = 0;
  if (!rest.empty() && absl::ascii_isalpha(rest[0])) {
    while (end < rest.size() && (absl::ascii_isalnum(rest[end]) ||
                                 std::string_view("/_+-").find(rest[end]) != std::string::npos)) {
      ++end;
    }
  }
  if (end == 0) return ReadPiece({'X', 1});
  zone = rest.substr(0, end);
  rest.remove_prefix(end);
  return true;
}

absl::StatusOr<absl::CivilSecond> Reading::Civil() const {
  int hours = hour.value_or(0);
  if (clock_hour) {
    if (!half_of_day)
      return Error(kInvalidValue, "h needs a, for AM or PM; H is the 24-hour clock");
    hours = *clock_hour >= 1 && *clock_hour <= 12 ? *clock_hour % 12 + 12 * *half_of_day : -1;
  }
  const absl::CivilSecond civil(year.value_or(1970), day_of_year ? 1 : month.value_or(1),
                                day_of_year.value_or(day.value_or(1)), hours, minute.value_or(0),
                                second.value_or(0));
  // Abseil carries a field that is out of range into the next, so each is read back.
  const auto agrees = [](const std::optional<int>& read, int64_t actual) {
    return !read || *read == actual;
  };
  if (civil.year() == year.value_or(1970) && agrees(month, civil.month()) &&
      agrees(day, civil.day()) && civil.hour() == hours && agrees(minute, civil.minute()) &&
      agrees(second, civil.second()) && agrees(half_of_day, civil.hour() / 12) &&
      agrees(weekday, static_cast<int>(absl::GetWeekday(civil)))) {
    return civil;
  }
  return Error(kInvalidValue, "there is no such date or time");
}

void AppendOffset(Piece piece, int seconds, std::string& out) {
  const int minutes = std::abs(seconds) / 60;
  if (seconds == 0 && piece.letter == 'X') {
    out += 'Z';
    return;
  }
  fmt::format_to(std::back_inserter(out), "{}{:02}", seconds < 0 ? '-' : '+', minutes / 60);
  const int form = piece.letter == 'Z' ? 2 : piece.count;
  if (form == 1 && minutes % 60 == 0) return;
  fmt::format_to(std::back_inserter(out), "{}{:02}", form == 3 ? ":" : "", minutes % 60);
}

void AppendField(Piece piece, const absl::TimeZone::CivilInfo& time, std::string& out) {
  const absl::CivilSecond civil = time.cs;
  const auto number = [&](int64_t value) {
    fmt::format_to(std::back_inserter(out), "{:0{}}", value, piece.count);
  };
  switch (piece.letter) {
    case 'y':
    case 'u':
      return number(piece.count == 2 ? civil.year() % 100 : civil.year());
    case 'M':
      if (piece.count <= 2) return number(civil.month());
      out += NameFor(piece, kMonths[civil.month() - 1]);
      return;
    case 'd':
      return number(civil.day());
    case 'D':
      return number(absl::GetYearDay(civil));
    case 'E':
      out += NameFor(piece, kWeekdays[static_cast<size_t>(absl::GetWeekday(civil))]);
      return;
    case 'a':
      out += kHalvesOfDay[civil.hour() / 12];
      return;
    case 'H':
      return number(civil.hour());
    case 'h':
      return number((civil.hour() + 11) % 12 + 1);
    case 'm':
      return number(civil.minute());
    case 's':
      return number(civil.second());
    case 'S':
      fmt::format_to(std::back_inserter(out), "{:09}", absl::ToInt64Nanoseconds(time.subsecond));
      return out.resize(out.size() - 9 + piece.count);
    default:
      return AppendOffset(piece, time.offset, out);
  }
}

}  // namespace

absl::Status CheckTimestampPattern(std::string_view pattern) { return PiecesOf(pattern).status(); }

absl::StatusOr<UnixMillis> ParseTimestamp(std::string_view text, std::string_view pattern,
                                          std::string_view zone) {
  const std::string_view iso = text.find(' ') == std::string_view::npos
                                   ? "yyyy-MM-dd['T'HH:mm[:ss[.S]][X]]"
                                   : "yyyy-MM-dd HH:mm[:ss[.S]][[ ]X]";
  ASSIGN_OR_RETURN(const Pieces pieces, PiecesOf(pattern.empty() ? iso : pattern));
  Reading reading = {.rest = text};
  if (!reading.Read(pieces) || !reading.rest.empty()) {
    return Error(kInvalidValue, "the text does not fit {} at byte {}",
                 pattern.empty() ? "ISO 8601" : Quote(pattern),
                 text.size() - reading.rest.size() + 1);
  }
  ASSIGN_OR_RETURN(const absl::CivilSecond civil, reading.Civil());
  ASSIGN_OR_RETURN(const absl::TimeZone place,
                   FindTimeZone(reading.zone.empty() ? zone : reading.zone));
  // Around a change of clocks the offset from before it counts, as in Java.
  const int64_t seconds = reading.offset ? civil - absl::CivilSecond(1970) - *reading.offset
                                         : absl::ToUnixSeconds(place.At(civil).pre);
  return seconds * 1000 + reading.millisecond.value_or(0);
}

absl::Status AppendTimestamp(UnixMillis time, std::string_view pattern, std::string_view zone,
                             std::string& out) {
  ASSIGN_OR_RETURN(const Pieces pieces,
                   PiecesOf(pattern.empty() ? "yyyy-MM-dd'T'HH:mm:ss.SSSXXX" : pattern));
  ASSIGN_OR_RETURN(const absl::TimeZone place, FindTimeZone(zone));
  const absl::TimeZone::CivilInfo local = place.At(absl::FromUnixMillis(time));
  if (local.cs.year() < 0 || local.cs.year() > 9999) {
    return Error(kInvalidValue, "the time is outside the years 0 to 9999; it counts milliseconds");
  }
  for (const Piece piece : pieces) {
    if (piece.count == 0) {
      out += piece.letter;
    } else if (piece.letter == 'V') {
      out += zone.empty() ? "UTC" : zone;
    } else if (!piece.is('[') && !piece.is(']')) {
      AppendField(piece, local, out);
    }
  }
  return absl::OkStatus();
}

}  // namespace perigee::library
