// perigee export
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/replies.h"
#include "perigee/v1/query.pb.h"
#include "record/json.h"

namespace perigee {
namespace {

class ExportCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({
        {.name = "SET",
         .value = "NS.SET",
         .help = "What to read",
         .set = IntoSet(set_),
         .required = true},
        {"FILE", "PATH", "Where the JSON Lines go (default: standard output)", Into(path_)},
        {"--filter", "EXPR", "Only the records for which this JMESPath is true", Into(filter_)},
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const Client client, connection_.Open());
    constexpr auto kLikeAnyFile = static_cast<std::filesystem::perms>(0666);
    RETURN_IF_ERROR(WriteOutputFile(path_, kLikeAnyFile,
                                    [&](std::FILE* file) { return ExportTo(client, file); }));
    PrintAside(fmt::format("Exported {}.\n", CountOfRecords(count_)));
    return 0;
  }

 private:
  absl::Status ExportTo(const Client& client, std::FILE* file) {
    auto request = RequestFor<v1::QueryRequest>(set_);
    request.set_filter(filter_);
    request.set_format(v1::FORMAT_JSON);
    v1::QueryResponse reply;
    std::string lines;
    ValueWriter key;
    bool complete = false;
    ProgressLine progress;
    const bool shares_terminal = isatty(fileno(file)) != 0;
    const auto take = [&]() -> absl::Status {
      lines.clear();
      for (const v1::QueryResult& result : reply.results()) {
        const v1::Record& record = result.record();
        key.Clear();
        ReadKey(record.key(), key);
        AppendJson(key.view(), lines.append(R"({"key":)"));
        lines.append(R"(,"ttl":)").append(std::to_string(record.ttl()));
        lines.append(R"(,"bins":)").append(record.json()).append("}\n");
      }
      if (std::fwrite(lines.data(), 1, lines.size(), file) != lines.size()) {
        return CannotWriteOutput(path_);
      }
      count_ += reply.results_size();
      if (!shares_terminal) progress.ShowCount(count_);
      request.set_resume_token(reply.resume_token());
      complete = reply.resume_token().empty();
      // At once: if the call broke now, it would be made again from the start.
      return complete ? Error(kCancelled, "there is no more") : absl::OkStatus();
    };
    absl::Status status =
        ForEachReply(client, "Executor.Query", request, reply, kCallTimeout, take);
    return complete ? absl::OkStatus() : status;
  }

  Connection connection_;
  SetName set_;
  std::string path_ = "-";
  std::string filter_;
  uint64_t count_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace perigee
