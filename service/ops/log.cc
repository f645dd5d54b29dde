#include "service/ops/log.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/time/time.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "record/json.h"

namespace perigee {
namespace {

// Those of the entry that this thread is writing. spdlog carries only a message.
thread_local std::span<const LogField> entry_fields;

spdlog::level::level_enum SpdlogLevel(Severity severity) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<size_t>(severity));
}

class EntryFormatter final : public spdlog::formatter {
 public:
  explicit EntryFormatter(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const std::string time =
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(entry.time), absl::UTCTimeZone());
    const auto level = spdlog::level::to_string_view(entry.level);
    const std::string_view message(entry.payload.data(), entry.payload.size());
    const auto end = std::back_inserter(out);
    if (format_ == LogFormat::kJson) {
      fmt::format_to(end, R"({{"time":"{}","level":"{}","message":{})", time, level,
                     Quoted(message));
      for (const auto& [name, value] : entry_fields) {
        fmt::format_to(end, R"(,"{}":{})", name, Quoted(value));
      }
      out.push_back('}');
    } else {
      const bool one_line = std::ranges::none_of(message, absl::ascii_iscntrl);
      fmt::format_to(end, "{} {} {}", time, level,
                     one_line ? std::string(message) : Quoted(message));
      for (const auto& [name, value] : entry_fields) {
        fmt::format_to(end, " {}={}", name, IsWord(value) ? value : Quoted(value));
      }
    }
    out.push_back('\n');
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<EntryFormatter>(format_);
  }

 private:
  static std::string Quoted(std::string_view text) {
    return ToJson(Value::String(Printable(text, text.size())));
  }
  static bool IsWord(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](char character) {
      return absl::ascii_isgraph(character) && character != '"' && character != '=';
    });
  }

  LogFormat format_;
};

}  // namespace

void ConfigureLog(Severity least, LogFormat format) {
  auto logger =
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::make_unique<EntryFormatter>(format));
  logger->set_level(SpdlogLevel(least));
  spdlog::set_default_logger(std::move(logger));
}

void Log(Severity severity, std::string_view message, const std::vector<LogField>& fields) {
  entry_fields = fields;
  spdlog::default_logger_raw()->log(SpdlogLevel(severity),
                                    spdlog::string_view_t(message.data(), message.size()));
  entry_fields = {};
}

void RationedLog::Write(Severity severity, std::string_view message, std::vector<LogField> fields) {
  if (!spdlog::should_log(SpdlogLevel(severity))) return;
  {
    const auto now = std::chrono::steady_clock::now();
    const MutexLock lock(mutex_);
    if (now >= second_ends_) {
      second_ends_ = now + std::chrono::seconds(1);
      written_ = 0;
    }
    if (written_ == per_second_) {
      ++dropped_;
      return;
    }
    ++written_;
    if (dropped_ > 0) fields.push_back({"dropped", std::to_string(std::exchange(dropped_, 0))});
  }
  Log(severity, message, fields);
}

}  // namespace perigee
