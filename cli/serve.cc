// perigee serve
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "base/descriptors.h"
#include "base/resources.h"
#include "base/scheduler.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/logging.h"
#include "cli/module_files.h"
#include "cli/native_modules.h"
#include "record/key.h"
#include "runtime/lua/lua_budget.h"
#include "service/ops/log.h"
#include "service/server.h"

namespace perigee {
namespace {

bool IsLive(const Client& client, const ModuleSource& module) {
  v1::GetModuleRequest request;
  request.set_name(module.name);
  const auto live = client.Call<v1::Module>("Modules.Get", request);
  return live.ok() && SourceOf(*live) == module.source;
}

absl::Status RegisterAtStart(const Client& client, const std::vector<ModuleSource>& modules) {
  const auto outcome = RegisterModules(client, modules);
  // A store that takes no writes for now, as when its replicas are down, can still be read.
  if ((absl::IsUnknown(outcome.status()) || absl::IsUnavailable(outcome.status())) &&
      std::ranges::all_of(modules, std::bind_front(IsLive, std::cref(client)))) {
    LogInfo(
        fmt::format("the modules are registered already, though the store does not confirm it: {}",
                    MessageOf(outcome.status())));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const auto registered, outcome);
  for (size_t i = 0; i < modules.size(); ++i) {
    LogInfo("registered module " + registered[i].name());
    for (const std::string& warning : WarningsOf(modules[i], registered[i])) LogInfo(warning);
  }
  return absl::OkStatus();
}

// Nothing is lost by it, since a write is acknowledged only once it is durable.
void ExitNow() {
  alarm(1);  // In case the log is what it hangs on.
  Log(Severity::kError, "stopped with work still running after the drain timeout");
  std::_Exit(1);
}

// A bare port is on loopback.
Flag::Setter IntoSideAddress(std::string& address) {
  return [&address](const std::string& text) {
    address = text.empty() || text.find(':') != text.npos ? text : "127.0.0.1:" + text;
    return absl::OkStatus();
  };
}

class ServeCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    using std::chrono::milliseconds;
    std::vector<Flag> flags = {
        {"--listen", "HOST:PORT", "Port 0 picks a free one (default: 127.0.0.1:50051)",
         Into(options_.listen)},
        {"--store", "URL", "Where everything is kept (default: file:perigee-data)",
         Into(options_.store)},
        {"--config-dir", "DIR", "Holds .properties files (default: etc)",
         Into(options_.config_dir)},
        {"--udt-dir", "DIR", "Holds packages of transforms, and is watched for changes",
         Into(options_.udt_dir)},
        {.name = "--namespace",
         .value = "NAME[=TTL]",
         .help = "A namespace and its default TTL, such as cache=30d (default: never)",
         .set = [this](const std::string& text) { return AddNamespace(text); },
         .repeated = true},
        {.name = "--register",
         .value = "PATH",
         .help = "Registers a module, or those of a directory",
         .set = Into(module_paths_),
         .repeated = true},
        NativeModuleFlag(),
        {"--time-limit", "DURATION", "For a function on one record (default: 1s)",
         IntoDuration(options_.limits.time, milliseconds(1))},
        {"--memory", "SIZE", "For the whole process (default: the container's or the machine's)",
         IntoSize(memory_bytes_, size_t{128} << 20)},
        {"--memory-limit", "SIZE", "For a function on one record (default: 64MiB)",
         IntoSize(call_bytes_, size_t{256} << 10)},
        {"--lua-memory", "SIZE", "For all functions together (default: a third of the memory)",
         IntoSize(lua_bytes_, size_t{8} << 20)},
        {"--cache-size", "SIZE",
         "For the caches of a file: store (default: 256MiB, or a quarter of all)",
         IntoSize(cache_bytes_, size_t{1} << 20)},
        {"--store-memory", "SIZE", "For the records of a memory: store (default: half of all)",
         IntoSize(store_bytes_, size_t{1} << 20)},
        {"--workers", "N", "Threads that take requests (default: one for each core)",
         IntoCount(options_.workers, 1024)},
        {"--module-concurrency", "N",
         "Calls of one module at once (default: twice the workers, at least 4)",
         IntoCount(options_.module_concurrency, 4096)},
        {"--job-lease", "DURATION",
         "How soon a silent replica's job work is taken over (default: 10s)",
         IntoDuration(options_.job_lease, milliseconds(1))},
        {"--drain-timeout", "DURATION", "How long calls get to finish at shutdown (default: 20s)",
         IntoDuration(options_.drain_timeout, milliseconds(0))},
        {"--log-level", "LEVEL", "debug, info, warn or error (default: info)", Into(log_level_)},
        {"--log-format", "FORMAT", "text or json (default: text)", Into(log_format_)},
        {"--shutdown-delay", "DURATION",
         "How long to serve on, unready, after SIGTERM (default: 0)",
         IntoDuration(options_.shutdown_delay, milliseconds(0))},
        {"--max-connection-age", "DURATION", "When clients must connect again (default: 0, never)",
         IntoDuration(options_.max_connection_age, milliseconds(0))},
        {"--max-calls", "N", "Calls in progress, above which more are shed (default: 4096)",
         IntoCount(max_calls_, 1'000'000)},
        {"--request-memory", "SIZE", "The same for their requests (default: 1/32 of the memory)",
         IntoSize(request_bytes_, size_t{1} << 20)},
        {"--max-streams", "N", "Open watches and two-way streams (default: 10000)",
         IntoCount(max_streams_, 1'000'000)},
        {"--health-listen", "[HOST:]PORT", "Serves health alone, without TLS, for probes",
         IntoSideAddress(options_.health_listen)},
        {"--metrics-listen", "[HOST:]PORT", "Serves /metrics, /livez and /readyz over HTTP",
         IntoSideAddress(options_.metrics_listen)},
        {"--udf-log-rate", "N", "Functions' log lines to keep each second (default: 0, none)",
         IntoCount(udf_log_rate_, 100'000)},
        {"--idempotency-ttl", "DURATION", "How long an idempotency key counts (default: 1h)",
         IntoDuration(options_.idempotency_ttl, milliseconds(1))},
        {"--auth-file", "FILE", "Tokens and client certificates, with their roles",
         Into(options_.auth_file)},
        {"--tls-cert", "FILE", "The server's certificate chain", Into(options_.tls.certificate)},
        {"--tls-key", "FILE", "Its private key", Into(options_.tls.key)},
        {"--tls-client-ca", "FILE", "The authorities that sign clients' certificates",
         Into(options_.tls.client_ca)},
        {"--tls-require-client-cert", "", "Refuses connections without a certificate",
         Into(options_.tls.require_client_certificate)},
        {"--mesh-provides-auth", "", "Allows listening beyond loopback without --auth-file",
         Into(options_.mesh_provides_auth)},
        {"--mesh-provides-tls", "", "Allows tokens beyond loopback without --tls-cert",
         Into(options_.mesh_provides_tls)},
    };
    for (Flag& flag : flags) flag.environment = true;
    return flags;
  }

  absl::StatusOr<int> Run() override {
    if (options_.listen.empty()) return Error(kInvalidConfig, "--listen needs HOST:PORT");
    RETURN_IF_ERROR(StartLogging(log_level_, log_format_));
    ASSIGN_OR_RETURN(const std::vector<ModuleSource> modules, ReadModules(module_paths_));
    LogIfOutOfMemory();
    if (udf_log_rate_ > 0) LogFunctionsLines(udf_log_rate_);
    RETURN_IF_ERROR(SetBudgets());

    // Before any thread starts, so that all inherit the mask and only sigwait sees the signals.
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
    std::signal(SIGPIPE, SIG_IGN);

    DescriptorBudget::RaiseLimit();
    if (!modules.empty()) {
      options_.prepare = [&modules](const Client& client) {
        return WithContext(RegisterAtStart(client, modules), "--register");
      };
    }
    ASSIGN_OR_RETURN(std::unique_ptr<Server> server, Server::Start(options_));
    if (!options_.health_listen.empty()) LogInfo("health on " + server->health_address());
    if (!options_.metrics_listen.empty()) LogInfo("metrics on " + server->metrics_address());
    LogInfo("listening on " + server->address());

    int received = 0;
    sigwait(&stop_signals, &received);
    LogInfo(received == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
    // Cancelled calls get a moment to end, and the store to close.
    constexpr std::chrono::seconds kTimeToClose{8};
    TaskGroup watchdog(1);
    watchdog.PostAfter(options_.shutdown_delay + options_.drain_timeout + kTimeToClose, ExitNow);
    server.reset();
    LogInfo("stopped");
    return 0;
  }

 private:
  absl::Status SetBudgets() {
    Resources resources = Resources::Find();
    if (memory_bytes_ > 0) resources.memory_bytes = memory_bytes_;
    const auto or_else = [](size_t given, size_t usual) { return given > 0 ? given : usual; };
    StoreOptions& store = options_.store_options;
    store.cache_bytes = or_else(cache_bytes_, resources.cache_bytes());
    store.memory_store_bytes = or_else(store_bytes_, resources.memory_store_bytes());
    store.memory_share_in_use = [resources] { return resources.ShareInUse(); };
    options_.max_load.bytes = or_else(request_bytes_, resources.request_bytes());
    lua_bytes_ = or_else(lua_bytes_, resources.lua_bytes());
    MemoryBudget::set_total(resources.work_bytes(MemoryOfStore(options_.store, store)));

    if (max_calls_ > 0) options_.max_load.calls = static_cast<size_t>(max_calls_);
    if (max_streams_ > 0) options_.max_streams = static_cast<size_t>(max_streams_);
    const size_t most = lua_bytes_ / lua::LuaBudget::kTimesTheLimit;
    if (call_bytes_ > most) {
      return Error(kInvalidConfig,
                   "--memory-limit is more than 1/{} of --lua-memory, which is {}MiB",
                   lua::LuaBudget::kTimesTheLimit, lua_bytes_ >> 20);
    }
    size_t& limit = options_.limits.memory_bytes;
    // A function that could never get its limit would be told to try again for ever.
    const size_t attainable = MemoryBudget::total() / 4 * 3;
    if (call_bytes_ > attainable) {
      return Error(kInvalidConfig, "--memory-limit is more than the {}MiB that --memory allows",
                   attainable >> 20);
    }
    limit = or_else(call_bytes_, std::min({limit, most, attainable}));
    lua::LuaBudget::set_total(lua_bytes_);
    return absl::OkStatus();
  }

  absl::Status AddNamespace(const std::string& text) {
    const size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    RETURN_IF_ERROR(CheckName("namespace", name));
    ASSIGN_OR_RETURN(options_.namespaces[name],
                     ParseDefaultTtl(equals == text.npos ? "never" : text.substr(equals + 1)));
    return absl::OkStatus();
  }

  ServerOptions options_{.config_dir = "etc"};
  std::vector<std::string> module_paths_;
  std::string log_level_ = "info";
  std::string log_format_ = "text";
  int udf_log_rate_ = 0;
  int max_calls_ = 0;
  int max_streams_ = 0;
  size_t memory_bytes_ = 0;
  size_t cache_bytes_ = 0;
  size_t store_bytes_ = 0;
  size_t request_bytes_ = 0;
  size_t lua_bytes_ = 0;
  size_t call_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeServeCommand() { return std::make_unique<ServeCommand>(); }

}  // namespace perigee
