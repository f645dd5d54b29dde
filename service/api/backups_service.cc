#include "perigee/v1/backups.pb.h"
#include "service/api/reply_stream.h"
#include "service/api/services.h"

namespace perigee {
namespace {

class BackupStream final : public ReplyStream<v1::TakeBackupResponse> {
 public:
  BackupStream(Store& store, Call& call) : ReplyStream(call), store_(store) {}

 private:
  absl::Status Open() override {
    ASSIGN_OR_RETURN(backup_, store_.StartBackup());
    return absl::OkStatus();
  }

  bool ended() const override { return backup_->ended(); }

  absl::Status Extend(v1::TakeBackupResponse& reply) override {
    ASSIGN_OR_RETURN(const std::string_view bytes, backup_->Read(kFullReplyBytes));
    reply.mutable_data()->append(bytes);
    reply_bytes_ += bytes.size();
    return absl::OkStatus();
  }

  Store& store_;
  std::unique_ptr<BackupReader> backup_;
};

absl::Status TakeBackup(Backend& backend, Call& call, const v1::TakeBackupRequest& /*request*/,
                        v1::TakeBackupResponse& /*response*/) {
  call.New<BackupStream>(backend.main_store, call).Start();
  return absl::OkStatus();
}

}  // namespace

void AddBackupsService(Backend& backend, Router& router) {
  router.Add("Backups.Take", backend, TakeBackup);
}

}  // namespace perigee
