// Authentication, roles, limits and TLS, on real servers.
#include <absl/strings/str_replace.h>

#include <set>

#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/jobs.pb.h"
#include "service/access/keyring.h"
#include "service/access/rules.h"
#include "service/access/scope_checker.h"
#include "service/api/router.h"
#include "service/ops/watched_files.h"
#include "tests/support/eventually.h"
#include "tests/support/process.h"
#include "tests/support/service.h"

namespace perigee {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr char kPrincipals[] = R"(
reader  read     token=reader-0123456789abcdef
runner  execute  token=runner-0123456789abcdef certificate=spiffe://example.org/runner
root    admin    token=root-0123456789abcdef
tenant  admin    token=tenant-0123456789abcdef namespaces=test catalogs=own
)";

// The reason with which a method ends when it gets an empty request; empty if it answers.
std::string RefusalOf(const Client& client, const google::protobuf::MethodDescriptor& method) {
  const auto make = [](const google::protobuf::Descriptor* type) {
    auto* factory = google::protobuf::MessageFactory::generated_factory();
    return std::unique_ptr<google::protobuf::Message>(factory->GetPrototype(type)->New());
  };
  const auto stream = client.Open(method.full_name(), *make(method.input_type()));
  if (stream->Read(*make(method.output_type()))) return "";
  const absl::Status status = stream->Finish();
  return absl::IsUnimplemented(status) ? "UNIMPLEMENTED" : ReasonOf(status);
}

class AccessTest : public testing::Test {
 protected:
  AccessTest() {
    options_.listen = "127.0.0.1:0";
    options_.store = "memory:";
    options_.namespaces["other"] = -1;
    options_.auth_file = files_.Write("auth", kPrincipals);
    options_.drain_timeout = std::chrono::milliseconds(50);
  }

  void Start() {
    absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options_);
    if (!server.ok()) throw std::runtime_error(Describe(server.status()));
    server_ = *std::move(server);
  }

  Client As(const std::string& name) {
    if (server_ == nullptr) Start();
    return Client(server_->address(), {.token = name.empty() ? "" : name + "-0123456789abcdef"});
  }

  std::vector<const google::protobuf::MethodDescriptor*> Methods() {
    using grpc::reflection::v1alpha::ServerReflectionRequest;
    const auto stream =
        As("reader").Open("grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo",
                          MessageFrom<ServerReflectionRequest>("{'list_services':''}"));
    grpc::reflection::v1alpha::ServerReflectionResponse listed;
    EXPECT_TRUE(stream->Read(listed));
    std::vector<const google::protobuf::MethodDescriptor*> methods;
    for (const auto& one : listed.list_services_response().service()) {
      const auto* service =
          google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(one.name());
      for (int i = 0; i < service->method_count(); ++i) methods.push_back(service->method(i));
    }
    EXPECT_GT(methods.size(), 15U);
    return methods;
  }

  // Makes NAME.crt and NAME.key. Without an issuer it is an authority.
  void Issue(const std::string& name, const std::string& issuer = "",
             const std::string& alternative_names = "") const {
    std::vector<std::string> argv = {"openssl",
                                     "req",
                                     "-x509",
                                     "-newkey",
                                     "ec",
                                     "-pkeyopt",
                                     "ec_paramgen_curve:P-256",
                                     "-nodes",
                                     "-subj",
                                     "/CN=" + name,
                                     "-keyout",
                                     Path(name + ".key"),
                                     "-out",
                                     Path(name + ".crt")};
    if (!issuer.empty()) {
      argv.insert(argv.end(), {"-CA", Path(issuer + ".crt"), "-CAkey", Path(issuer + ".key"),
                               "-addext", "subjectAltName=" + alternative_names});
    }
    const Finished run = RunProgram({argv});
    ASSERT_EQ(run.status, 0) << run.err;
  }
  void UseTls() {
    Issue("ca");
    Issue("server", "ca", "IP:127.0.0.1");
    options_.tls = {Path("server.crt"), Path("server.key"), Path("ca.crt")};
  }
  std::string Path(const std::string& name) const { return files_.path() + "/" + name; }

  // What a new connection gets for listing the modules.
  absl::Status OverTls(const std::string& ca, const std::string& certificate,
                       const std::string& token = "") {
    ClientCredentials credentials{.token = token, .tls = true, .ca = files_.Read(ca + ".crt")};
    if (!certificate.empty()) {
      credentials.certificate = files_.Read(certificate + ".crt");
      credentials.key = files_.Read(certificate + ".key");
    }
    const Client client(server_->address(), credentials);
    const std::string reply = CallJson(client, "Modules.List", "{}");
    return reply == "{}" ? absl::OkStatus() : absl::UnknownError(reply);
  }

  Scratch files_;
  ServerOptions options_;
  std::unique_ptr<Server> server_;
};

TEST_F(AccessTest, EveryMethodIsDeniedWithoutItsRole) {
  // Written apart from the server's table. Any other method needs admin.
  const std::set<std::string> reading = {
      "Get",   "BatchGet",  "List",      "ListCatalogs",    "ListSets", "History",
      "Query", "Aggregate", "Transform", "StreamTransform", "Watch",    "ServerReflectionInfo"};
  const std::set<std::string> executing = {"Records", "Executor", "Jobs"};
  const Client nobody = As(""), stranger = As("stranger"), reader = As("reader"),
               runner = As("runner"), root = As("root");
  for (const auto* method : Methods()) {
    SCOPED_TRACE(method->full_name());
    if (method->service()->name() == "Health") {
      EXPECT_EQ(RefusalOf(nobody, *method), "");
      continue;
    }
    EXPECT_EQ(RefusalOf(nobody, *method), "UNAUTHENTICATED");
    EXPECT_EQ(RefusalOf(stranger, *method), "UNAUTHENTICATED");
    const auto allows = [&](const Client& client) {
      return RefusalOf(client, *method) != "PERMISSION_DENIED";
    };
    const bool reads = reading.contains(method->name());
    EXPECT_EQ(allows(reader), reads);
    EXPECT_EQ(allows(runner), reads || executing.contains(method->service()->name()));
    EXPECT_TRUE(allows(root)) << "it needs a rule in service/access/rules.cc";
  }
  EXPECT_FAILS(CheckRule(nullptr, {.role = Role::kAdmin}), kPermissionDenied, "no rule");
}

TEST_F(AccessTest, ALimitedPrincipalStaysInItsNamespaces) {
  const Client tenant = As("tenant");
  int with_namespace = 0;
  for (const auto* method : Methods()) {
    if (method->input_type()->FindFieldByName("namespace") == nullptr) continue;
    ++with_namespace;
    EXPECT_THAT(CallJson(tenant, method->full_name(), "{'namespace':'other'}"),
                StartsWith("PERMISSION_DENIED"))
        << method->full_name();
  }
  EXPECT_GE(with_namespace, 9);
  EXPECT_THAT(CallJson(tenant, "Records.Get", "{'namespace':'test','set':'s','key':{'int':1}}"),
              StartsWith("RECORD_NOT_FOUND"));
  // A module runs on everybody's records.
  EXPECT_THAT(CallJson(tenant, "Modules.Register", "{'name':'m','source':''}"),
              HasSubstr("'tenant' is limited"));
}

TEST_F(AccessTest, ALimitedPrincipalStaysInItsCatalogs) {
  for (const std::string name : {"own", "theirs"}) {
    files_.Write("function-namespace/" + name + ".properties",
                 "function-namespace-manager.name=memory\nsupported-function-languages=JMESPATH");
  }
  options_.config_dir = files_.path();
  const Client tenant = As("tenant");
  const auto create = [](const std::string& name, const std::string& body) {
    return fmt::format("{{'function':{{'name':'{}','returns':'any','jmespath':'{}'}}}}", name,
                       body);
  };
  ASSERT_THAT(CallJson(As("root"), "Functions.Create", create("theirs.s.f", "`1`")),
              HasSubstr("'version':1"));
  ASSERT_THAT(CallJson(tenant, "Functions.Create", create("Own.s.f", "`2`")),
              HasSubstr("'version':1"));
  for (const auto& [method, request] : std::vector<std::pair<std::string, std::string>>{
           {"Functions.Create", create("theirs.s.g", "`1`")},
           {"Functions.Create", create("own.s.g", "theirs.s.f()")},
           {"Functions.Get", "{'name':'THEIRS.s.f()'}"},
           {"Functions.Alter", "{'name':'theirs.s.f'}"},
           {"Functions.Drop", "{'name':'theirs.s.f'}"},
           {"Executor.Invoke", "{'function':'theirs.s.f','rows_json':'[[]]'}"},
           {"Executor.Apply", "{'function':'theirs.s.f','record':{}}"},
           {"Executor.Apply", "{'function':'m.f','options':{'filter':'theirs.s.f()'}}"},
           {"Executor.StreamTransform", "{'transform':{'expression':'theirs.s.f()'}}"},
       }) {
    EXPECT_THAT(CallJson(tenant, method, request), HasSubstr("may not use catalog 'theirs'"))
        << request;
  }
  EXPECT_EQ(CallJson(tenant, "Executor.Invoke", "{'function':'own.s.f','rows_json':'[[]]'}"),
            "{'results':[{'result':{'int':'2'}}]}");
  for (const char* list : {"Functions.List", "Functions.ListCatalogs"}) {
    EXPECT_THAT(CallJson(tenant, list, "{}"),
                testing::AllOf(HasSubstr("'name':'own"), Not(HasSubstr("theirs"))));
  }
}

TEST_F(AccessTest, AnErrorQuotesNoCodeOfACatalogThatTheCallerLacks) {
  for (const std::string name : {"own", "theirs"}) {
    files_.Write("function-namespace/" + name + ".properties",
                 "function-namespace-manager.name=memory");
  }
  options_.config_dir = files_.path();
  const Client root = As("root"), tenant = As("tenant");
  for (const char* function : {"'name':'theirs.s.f','lua':'error(1) -- their secret'",
                               "'name':'own.s.f','lua':'error(2) -- our line'",
                               "'name':'own.s.near','jmespath':'own.s.f()'",
                               "'name':'own.s.far','jmespath':'theirs.s.f()'"}) {
    ASSERT_THAT(CallJson(root, "Functions.Create",
                         fmt::format("{{'function':{{{},'returns':'any'}}}}", function)),
                HasSubstr("'version':1"));
  }
  const auto failure = [](const Client& client, const std::string& function) {
    return CallJson(client, "Executor.Invoke",
                    "{'function':'" + function + "','rows_json':'[[]]'}");
  };
  EXPECT_THAT(failure(tenant, "own.s.far"),
              testing::AllOf(HasSubstr("UDF_RAISED"), Not(HasSubstr("secret"))));
  EXPECT_THAT(failure(tenant, "own.s.near"), HasSubstr("our line"));
  EXPECT_THAT(failure(root, "theirs.s.f"), HasSubstr("their secret"));
}

TEST_F(AccessTest, ALimitedPrincipalNeitherSeesNorControlsOthersJobs) {
  const Client root = As("root"), tenant = As("tenant");
  CallJson(root, "Records.Put",
           "{'namespace':'other','set':'s','record':{'key':{'int':1},'bins':{'x':{'int':1}}}}");
  const auto start = [](const Client& client, const std::string& ns, const std::string& id) {
    return client.Call<v1::Job>(
        "Jobs.Start", MessageFrom<v1::StartJobRequest>(
                          fmt::format("{{'namespace':'{}','set':'s','transform':{{'expression':'@'}"
                                      "},'dry_run':true,'request_id':'{}'}}",
                                      ns, id)));
  };
  const auto theirs = start(root, "other", "first");
  const auto own = start(tenant, "test", "second");
  ASSERT_OK(theirs);
  ASSERT_OK(own);
  EXPECT_FALSE(start(tenant, "test", "first").ok());
  for (const auto* method : Methods()) {
    if (method->input_type()->FindFieldByName("id") == nullptr) continue;
    EXPECT_THAT(CallJson(tenant, method->full_name(), "{'id':'" + theirs->id() + "'}"),
                StartsWith("PERMISSION_DENIED"))
        << method->full_name();
  }
  EXPECT_THAT(CallJson(tenant, "Jobs.Get", "{'id':'" + own->id() + "'}"), HasSubstr("second"));
  EXPECT_THAT(CallJson(tenant, "Jobs.List", "{}"),
              testing::AllOf(HasSubstr(own->id()), Not(HasSubstr(theirs->id()))));
  EXPECT_THAT(CallJson(root, "Records.ListSets", "{}"), HasSubstr("other"));
  EXPECT_EQ(CallJson(tenant, "Records.ListSets", "{}"), "{}");
}

// ScopeChecker knows fields by name, so a new one must be given a meaning or be listed here.
TEST_F(AccessTest, NoFieldOfARequestEscapesJudgement) {
  const std::set<std::string> naming_nothing = {"args_json",
                                                "bins",
                                                "description",
                                                "external",
                                                "geojson",
                                                "id",
                                                "idempotency_key",
                                                "json",
                                                "key",
                                                "language",
                                                "lua",
                                                "package",
                                                "page_token",
                                                "pattern",
                                                "request_id",
                                                "resume_token",
                                                "returns",
                                                "rows_json",
                                                "set",
                                                "source",
                                                "string",
                                                "to_set",
                                                "type"};
  std::set<const google::protobuf::Descriptor*> seen;
  std::vector<const google::protobuf::Descriptor*> ahead;
  for (const auto* method : Methods()) {
    if (method->file()->package() == "perigee.v1") ahead.push_back(method->input_type());
  }
  while (!ahead.empty()) {
    const auto* type = ahead.back();
    ahead.pop_back();
    if (!seen.insert(type).second) continue;
    // Modules, packages and parameters belong to no namespace or catalog.
    const bool global_name = type->name() == "Parameter" ||
                             type->file()->name().ends_with("/modules.proto") ||
                             type->file()->name().ends_with("/packages.proto");
    for (int i = 0; i < type->field_count(); ++i) {
      const auto* field = type->field(i);
      if (field->message_type() != nullptr) ahead.push_back(field->message_type());
      if (field->type() != field->TYPE_STRING || naming_nothing.contains(field->name()) ||
          (global_name && field->name() == "name"))
        continue;
      EXPECT_NE(ScopeChecker::MeaningOf(*field), ScopeChecker::Meaning::kNothing)
          << field->full_name();
    }
  }
}

TEST_F(AccessTest, EachMessageOfAStreamIsJudgedByTheRulesOfTheMoment) {
  ASSERT_THAT(CallJson(As("root"), "Modules.Register", "{'name':'m','source':'function f() end'}"),
              HasSubstr("'version':1"));
  const auto answers = [](ClientStream& stream, const std::string& ns) {
    v1::BatchApplyResponse response;
    return stream.Write(MessageFrom<v1::BatchApplyRequest>(
               "{'function':'m.f','set':'s','keys':[{'int':1}],'namespace':'" + ns + "'}")) &&
           stream.Read(response);
  };
  auto stream = As("tenant").Open("Executor.StreamApply");
  EXPECT_TRUE(answers(*stream, "test"));
  ASSERT_FALSE(answers(*stream, "other"));
  EXPECT_FAILS(stream->Finish(), kPermissionDenied, "namespace 'other'");

  stream = As("runner").Open("Executor.StreamApply");
  EXPECT_TRUE(answers(*stream, "other"));
  files_.Write("auth", "# Nobody.\n");
  ASSERT_TRUE(Eventually([&] { return !answers(*stream, "other"); }));
  EXPECT_FAILS(stream->Finish(), kUnauthenticated, "not valid");
  EXPECT_EQ(CallJson(server_->Connect(), "Modules.Delete", "{'name':'m'}"), "{}");
}

TEST_F(AccessTest, ABrokenFileKeepsTheOldRules) {
  const auto admits = [&](const char* name) {
    return CallJson(As(name), "Modules.List", "{}") == "{}";
  };
  EXPECT_TRUE(admits("reader"));
  files_.Write("auth", "new read token=new-0123456789abcdef\nreader superuser\n");
  ASSERT_TRUE(Eventually([] { return WatchedFiles::broken() == 1; }));
  EXPECT_TRUE(admits("reader"));
  EXPECT_FALSE(admits("new"));
  files_.Write("auth", "new read token=new-0123456789abcdef\n");
  ASSERT_TRUE(Eventually([] { return WatchedFiles::broken() == 0; }));
  EXPECT_TRUE(admits("new"));
  EXPECT_FALSE(admits("reader"));
}

TEST_F(AccessTest, ClientCertificatesCountOnlyFromTheAuthorityAndTheFile) {
  UseTls();
  Issue("runner", "ca", "DNS:runner.example.org,URI:spiffe://example.org/runner");
  Issue("unlisted", "ca", "URI:spiffe://example.org/unlisted");
  Issue("foreign-ca");
  Issue("foreign", "foreign-ca", "URI:spiffe://example.org/runner");
  Start();
  EXPECT_OK(OverTls("ca", "runner"));
  EXPECT_OK(OverTls("ca", "", "reader-0123456789abcdef"));
  EXPECT_THAT(Describe(OverTls("ca", "")), HasSubstr("UNAUTHENTICATED"));
  EXPECT_THAT(Describe(OverTls("ca", "unlisted")), HasSubstr("UNAUTHENTICATED"));
  EXPECT_THAT(Describe(OverTls("ca", "runner", "wrong")), HasSubstr("UNAUTHENTICATED"));
  EXPECT_FALSE(OverTls("ca", "foreign").ok());
  EXPECT_NE(CallJson(As("root"), "Modules.List", "{}"), "{}") << "without TLS";

  options_.tls.require_client_certificate = true;
  Start();
  EXPECT_FALSE(OverTls("ca", "", "reader-0123456789abcdef").ok());
  EXPECT_OK(OverTls("ca", "unlisted", "reader-0123456789abcdef"));
}

TEST_F(AccessTest, TlsNeedsNoClientAuthorityAndThenTrustsNoCertificate) {
  UseTls();
  Issue("runner", "ca", "URI:spiffe://example.org/runner");
  options_.tls.client_ca.clear();
  options_.auth_file = files_.Write("tokens", "reader read token=reader-0123456789abcdef");
  Start();
  EXPECT_OK(OverTls("ca", "", "reader-0123456789abcdef"));
  EXPECT_THAT(Describe(OverTls("ca", "runner")), HasSubstr("UNAUTHENTICATED"));
}

TEST_F(AccessTest, CertificatesAreReloadedOnceTheyFitTogether) {
  const std::string token = "reader-0123456789abcdef";
  UseTls();
  Issue("next-ca");
  Issue("next", "next-ca", "IP:127.0.0.1");
  Start();
  EXPECT_FALSE(OverTls("next-ca", "", token).ok());

  files_.Write("server.crt", files_.Read("next.crt"));
  ASSERT_TRUE(Eventually([] { return WatchedFiles::broken() == 1; }));
  EXPECT_OK(OverTls("ca", "", token));
  EXPECT_FAILS(Server::Start(options_), kInvalidConfig, "is not the key of");

  files_.Write("server.key", files_.Read("next.key"));
  ASSERT_TRUE(Eventually([] { return WatchedFiles::broken() == 0; }));
  EXPECT_OK(OverTls("next-ca", "", token));
}

TEST_F(AccessTest, BeyondLoopbackItNeedsAuthenticationAndTlsOrAMesh) {
  options_.listen = "0.0.0.0:0";
  EXPECT_FAILS(Server::Start(options_), kInvalidConfig, "--mesh-provides-tls");
  options_.mesh_provides_auth = true;
  EXPECT_FAILS(Server::Start(options_), kInvalidConfig, "--mesh-provides-tls");
  options_.mesh_provides_auth = false;
  options_.mesh_provides_tls = true;
  Start();
  const Client local(absl::StrReplaceAll(server_->address(), {{"0.0.0.0", "127.0.0.1"}}));
  EXPECT_THAT(CallJson(local, "Modules.List", "{}"), StartsWith("UNAUTHENTICATED"));
  options_.auth_file.clear();
  EXPECT_FAILS(Server::Start(options_), kInvalidConfig, "--mesh-provides-auth");
}

TEST_F(AccessTest, TheProbesPortServesHealthAloneAndWithoutTls) {
  UseTls();
  options_.health_listen = "127.0.0.1:0";
  Start();
  const Client probe(server_->health_address(), {.token = "root-0123456789abcdef"});
  EXPECT_EQ(CallJson(probe, "grpc.health.v1.Health.Check", "{'service':'ready'}"),
            "{'status':'SERVING'}");
  for (const char* method :
       {"Modules.List", "grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo"}) {
    EXPECT_EQ(RefusalOf(probe, FindMethod(method)), "UNIMPLEMENTED");
  }
}

TEST(ScopeChecker, FindsCatalogsWhereverARequestCanNameOne) {
  ScopeChecker reach([](std::string_view name) { return name == "own" || name == "theirs"; });
  reach.Learn(*v1::QueryRequest::descriptor());
  const Principal tenant{.name = "tenant", .catalogs = {false, {"own"}}};
  const auto check = [&](const std::string& fields) {
    return reach.Check(tenant, MessageFrom<v1::QueryRequest>("{" + fields + "}"));
  };
  for (const char* fields : {
           "'filter':'theirs.s.f(x)'",
           "'filter':'\xef\xbb\xbftheirs.s.f(x)'",
           "'filter':'own.s.f(map(&THEIRS . s .\\nf (@), x))'",
           "'filter_function':'theirs.s.f'",
           "'filter_function':' theirs.s.f'",
           "'transform':{'expression':'a.theirs.s.f(@)'}",
           "'transform':{'filter':'theirs.s.f(x)'}",
           "'transform':{'explode':'theirs.s.f(x)'}",
           "'transform':{'columns':{'a':'x','b':'[theirs.s.f(x)]'}}",
       }) {
    EXPECT_FAILS(check(fields), kPermissionDenied, "may not use catalog") << fields;
  }
  for (const char* fields : {"'filter':'own.s.f(x)'", "'filter':'a.b.length(@)'",
                             "'filter':'theirs.s.f'", "'filter_function':'theirs.f'"}) {
    EXPECT_OK(check(fields)) << fields;
  }
}

TEST(Keyring, ReadsFilesAsPeopleSaveThem) {
  const auto keyring = Keyring::Parse(
      "auth",
      "\xef\xbb\xbf# Staff\r\n\r\n  ann\tREAD  Token=c2l4dGVlbiBvciBtb3Jl#==  Catalogs=Own # new\r"
      "bob execute namespaces=a,B catalogs=* "
      "token-sha256=BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD");
  ASSERT_OK(keyring);
  const auto ann = keyring->FindToken("c2l4dGVlbiBvciBtb3Jl#==");
  const auto bob = keyring->FindToken("abc");
  ASSERT_TRUE(ann != nullptr && bob != nullptr);
  EXPECT_TRUE(ann->catalogs.Has("own") && !ann->namespaces.Has("test"));
  EXPECT_TRUE(bob->namespaces.Has("B") && !bob->namespaces.Has("b") && bob->catalogs.Has("any"));
  EXPECT_EQ(keyring->FindToken("c2l4dGVlbiBvciBtb3Jl"), nullptr);
  EXPECT_EQ(keyring->FindToken(""), nullptr);
}

TEST(Keyring, NamesAWrongLineWithoutShowingIt) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"secret-0123456789abcdef", "expected NAME ROLE"},
           {"a secret-0123456789abcdef read", "the role"},
           {"a read secret-0123456789abcdef", "word 3 is not KEY=VALUE"},
           {"a read secret-0123456789abcdef==", "word 3 has a key"},
           {"a read token=secret", "at least 16"},
           {"a read token='secret-0123456789abcdef'", "without quotes"},
           {"a read token=secret-0123456789abcdef namespace=a", "word 4 has a key"},
           {"a read token=secret-0123456789abcdef namespaces=a, b", "no spaces"},
           {"a read token=secret-0123456789abcdef namespaces=", "word 4 is not"},
           {"a read token=secret-0123456789abcdef token=secret-0123456789abcdef", "twice"},
           {"a read token-sha256=secret", "64 hexadecimal"},
           {"a read namespaces=a", "no token or certificate"},
       }) {
    const absl::Status status = Keyring::Parse("auth", "\r\n" + line).status();
    EXPECT_FAILS(status, kInvalidConfig, cause);
    EXPECT_THAT(Describe(status), testing::AllOf(HasSubstr("auth:2: "), Not(HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace perigee
