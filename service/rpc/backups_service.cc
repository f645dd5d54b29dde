#include "service/rpc/backups_service.h"

#include "perigee/v1/backups.pb.h"
#include "service/rpc/reply_stream.h"
#include "store/rocks/file_store.h"

namespace perigee {
namespace {

class BackupStream final : public ReplyStream<v1::TakeBackupResponse> {
 public:
  BackupStream(Store& store, Call& call) : ReplyStream(call), store_(store) {}

 private:
  absl::Status Open() override {
    ASSIGN_OR_RETURN(backup_, StartBackup(store_));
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
  std::unique_ptr<Backup> backup_;
};

absl::Status TakeBackup(Store& store, Call& call, const v1::TakeBackupRequest& /*request*/,
                        v1::TakeBackupResponse& /*response*/) {
  call.New<BackupStream>(store, call).Start();
  return absl::OkStatus();
}

}  // namespace

void AddBackupsService(Store& store, Router& router) {
  router.Add("Backups.Take", store, TakeBackup);
}

}  // namespace perigee
