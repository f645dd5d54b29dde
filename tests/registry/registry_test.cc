#include "registry/registry.h"

#include "record/json.h"
#include "registry/modules.h"
#include "registry/properties.h"
#include "store/open.h"
#include "tests/support/process.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

class RegistryTest : public testing::Test {
 protected:
  static absl::StatusOr<uint32_t> Register(Registry& registry, std::string_view name,
                                           std::string_view source) {
    const ModuleText module{name, source};
    ASSIGN_OR_RETURN(const auto registered, RegisterModules(registry, {&module, 1}, {}, {}));
    return registered[0].module->version;
  }

  std::unique_ptr<Store> store_ = OpenStore("memory:").value();
  std::unique_ptr<Registry> registry_ = Registry::Open(*store_).value();
};

TEST_F(RegistryTest, VersionsCountUpAndAreNeverReused) {
  EXPECT_EQ(*Register(*registry_, "m", "x = 1"), 1);
  EXPECT_EQ(*Register(*registry_, "m", "x = 1"), 1);
  EXPECT_EQ(*Register(*registry_, "m", "x = 2"), 2);
  EXPECT_EQ(RollBackModule(*registry_, "m", 0, {}, {}).value()->version, 1);
  EXPECT_EQ(*Register(*registry_, "m", "x = 3"), 3);
  ASSERT_OK(DeleteModule(*registry_, "m"));
  EXPECT_EQ(*Register(*registry_, "m", "x = 3"), 3);
  ASSERT_OK(DeleteModule(*registry_, "m"));
  EXPECT_EQ(*Register(*registry_, "m", "x = 4"), 4);
  EXPECT_EQ(SourceOf(**GetModule(*registry_, "m", 2)), "x = 2");
}

TEST_F(RegistryTest, ASnapshotKeepsItsCode) {
  ASSERT_OK(Register(*registry_, "m", "x = 1"));
  const std::shared_ptr<const Snapshot> before = registry_->snapshot();
  ASSERT_OK(DeleteModule(*registry_, "m"));
  EXPECT_EQ(before->FindProgram("m").value()->module().source, "x = 1");
  EXPECT_FAILS(registry_->snapshot()->FindProgram("m"), kModuleNotFound, "'m'");
}

// What f() of the module `m` returns.
std::string CallF(const Snapshot& snapshot) {
  const std::shared_ptr<lua::Program> program = snapshot.FindProgram("m").value();
  const Cancellation cancellation;
  const Limits limits;
  Watch watch(limits, cancellation);
  lua::Runner runner(*program, "f");
  return ToJson(runner.Call({}, watch).value());
}

TEST_F(RegistryTest, AChangeLeavesWarmTheModulesThatItDoesNotAffect) {
  ASSERT_OK(Register(*registry_, "needed", "return 1"));
  ASSERT_OK(Register(*registry_, "m", R"(
    local calls, needed, has_optional = 0, require('needed'), pcall(require, 'optional')
    function f() calls = calls + 1; return {calls, needed, has_optional} end)"));
  EXPECT_EQ(CallF(*registry_->snapshot()), "[1,1,false]");
  ASSERT_OK(Register(*registry_, "other", "x = 1"));
  EXPECT_EQ(CallF(*registry_->snapshot()), "[2,1,false]");
  ASSERT_OK(registry_->Change(
      [](Ledger::Draft& draft) { return draft.Put("note", "any", Value::Int(1)).status(); }));
  EXPECT_EQ(CallF(*registry_->snapshot()), "[3,1,false]");

  ASSERT_OK(Register(*registry_, "needed", "return 2"));
  EXPECT_EQ(CallF(*registry_->snapshot()), "[1,2,false]");
  ASSERT_OK(Register(*registry_, "optional", "x = 1"));
  EXPECT_EQ(CallF(*registry_->snapshot()), "[1,2,true]");
}

TEST_F(RegistryTest, AModuleRequiredLateIsThatOfTheCallersSnapshot) {
  for (const bool in_use : {false, true}) {
    ASSERT_OK(Register(*registry_, "late", "return 'old'"));
    ASSERT_OK(Register(*registry_, "m", "function f() return require('late') end"));
    const std::shared_ptr<const Snapshot> before = registry_->snapshot();
    std::shared_ptr<lua::Program> held = before->FindProgram("m").value();
    if (!in_use) held.reset();
    ASSERT_OK(Register(*registry_, "late", "return 'new'"));
    EXPECT_EQ(CallF(*registry_->snapshot()), R"("new")");
    EXPECT_EQ(CallF(*before), R"("old")");
  }
}

TEST_F(RegistryTest, AChangeThatLosesARaceIsMadeAgain) {
  const std::unique_ptr<Registry> other = Registry::Open(*store_).value();
  int drafts = 0;
  const auto edit = [&](Ledger::Draft& draft) {
    if (++drafts == 1) Register(*other, "theirs", "x = 1").IgnoreError();
    return draft.Put("note", "ours", Value::Int(1)).status();
  };
  ASSERT_OK(registry_->Change(edit));
  EXPECT_EQ(drafts, 2);
  const std::shared_ptr<const Snapshot> reopened = Registry::Open(*store_).value()->snapshot();
  EXPECT_NE(reopened->live().Find(kModuleKind, "theirs"), nullptr);
  EXPECT_EQ(reopened->live().Find("note", "ours")->body, Value::Int(1));
}

TEST_F(RegistryTest, AFailedEditChangesNothing) {
  const auto edit = [](Ledger::Draft& draft) {
    draft.Put("note", "half", Value::Int(1)).IgnoreError();
    return Error(kInvalidRequest, "no");
  };
  EXPECT_FAILS(registry_->Change(edit), kInvalidRequest, "no");
  EXPECT_TRUE(registry_->snapshot()->live().OfKind("note").empty());
  EXPECT_EQ(registry_->ledger().StatusOf("note", "half")->latest, 0);
}

TEST(PropertiesTest, ReadsFilesAsPeopleSaveThem) {
  const Scratch directory;
  directory.Write("shop.properties", "\xef\xbb\xbf# note\r\n\r\n URL = a=b:c \r\nuser: me\r\n");
  directory.Write("notes.txt", "not properties");
  auto files = Properties::ReadDirectory(directory.path());
  ASSERT_OK(files);
  ASSERT_EQ(files->size(), 1);
  Properties& shop = files->front();
  EXPECT_EQ(shop.name(), "shop");
  EXPECT_EQ(shop.Take("url"), "a=b:c");
  EXPECT_FAILS(shop.TakeRequired("port"), kInvalidConfig, "shop.properties: 'port'");
  EXPECT_FAILS(shop.CheckAllTaken(), kInvalidConfig, "'user': unknown key");
  EXPECT_TRUE(Properties::ReadDirectory(directory.path() + "/absent")->empty());
}

TEST(PropertiesTest, OnlyAPasswordMayBeInQuotes) {
  for (const char* line : {"users.key-prefix = \"user:\"", "users.key-prefix='user:'"}) {
    EXPECT_FAILS(Properties::Parse("a", line), kInvalidConfig, "without quotes");
  }
  EXPECT_EQ(Properties::Parse("a", "connection-password='x'")->Take("connection-password"), "'x'");
}

TEST(PropertiesTest, NamesWhatIsWrong) {
  EXPECT_FAILS(Properties::Parse("f", "a=1\nsecret\n"), kInvalidConfig, "f:2: expected key=value");
  EXPECT_FAILS(Properties::Parse("f", "a=1\nA=2\n"), kInvalidConfig, "twice");
  EXPECT_FAILS(Properties::Parse("f", "\xff\xfe"), kInvalidConfig, "UTF-8");
}

}  // namespace
}  // namespace perigee
