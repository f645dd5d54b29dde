// Archives, manifests, catalogs' files, and what a linker says it has used.
#include "registry/packages/packages.h"

#include "record/json.h"
#include "registry/functions/catalog.h"
#include "registry/functions/functions.h"
#include "registry/functions/overloads.h"
#include "registry/linker.h"
#include "registry/modules.h"
#include "store/memory/memory_store.h"
#include "tests/support/process.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

using testing::HasSubstr;

std::string ManifestOf(const std::string& package, const std::string& udt) {
  return fmt::format(
      R"({{"name": "{}", "transforms": [{{"name": "{}", "args": [], "file": "main.lua", "function": "f"}}]}})",
      package, udt);
}

std::string Zipped(const PackageFiles& files) {
  const Scratch scratch;
  EXPECT_OK(WriteArchiveFile(files, scratch.path() + "/a.zip"));
  return scratch.Read("a.zip");
}

absl::StatusOr<DefinitionPtr> Unzipped(const std::string& zip) {
  ASSIGN_OR_RETURN(const PackageFiles files, ReadArchive(zip));
  return BuildPackage(files, "", Limits(), Cancellation());
}

std::string Evaluated(const std::string& text, const Linker& linker) {
  const auto expression = jmespath::Expression::Compile(text, {.resolver = &linker});
  if (!expression.ok()) return Describe(expression.status());
  const Cancellation never;
  Watch watch(Limits(), never);
  jmespath::Evaluator evaluator;
  const auto result = evaluator.Evaluate(*expression, ValueView(), watch);
  return result.ok() ? ToJson(*result) : Describe(result.status());
}

class PackagesTest : public testing::Test {
 protected:
  PackagesTest() { EXPECT_OK(MountCatalogs(*registry_, {{"main"}, {"scratch", Home::kReplica}})); }

  absl::Status Install(const PackageFiles& files) {
    ASSIGN_OR_RETURN(const DefinitionPtr package, Unzipped(Zipped(files)));
    return InstallPackage(*registry_, *package).status();
  }
  void Register(const ModuleText& module) {
    ASSERT_OK(RegisterModules(*registry_, {&module, 1}, {}, {}));
  }
  void Create(const std::string& name, Declaration::Form form, const std::string& body) {
    ASSERT_OK(
        CreateFunction(*registry_, {.name = name, .form = form, .body = body}, false, {}, {}));
  }
  std::string Run(const std::string& text) {
    return Evaluated(text, Linker(*registry_->snapshot()));
  }

  std::unique_ptr<Store> store_ = NewMemoryStore();
  std::unique_ptr<Registry> registry_ = Registry::Open(*store_).value();
};

TEST_F(PackagesTest, DependenciesArePrivateToTheirPackage) {
  Register({"shared", "return 0"});
  const std::string main = "function f() return require('dep.value') end";
  ASSERT_OK(Install({{"manifest.json", ManifestOf("a", "one")},
                     {"main.lua", main},
                     {"lib/dep/value.lua", "return 1"}}));
  ASSERT_OK(Install({{"manifest.json", ManifestOf("b", "two")},
                     {"main.lua", main},
                     {"dep/value/init.lua", "return 2"}}));
  EXPECT_EQ(Run("[one(), two()]"), "[1,2]");

  ASSERT_OK(Install({{"manifest.json", ManifestOf("c", "three")},
                     {"main.lua", "function f() return require('shared') end"}}));
  EXPECT_THAT(Run("three()"), HasSubstr("c/main.lua:1: module 'shared' not found"));
  Create("main.s.f", Declaration::Form::kLua, "return require('dep.value')");
  EXPECT_THAT(Run("main.s.f()"), HasSubstr("not found"));
}

TEST_F(PackagesTest, ACollisionNamesBothOwnersAndChangesNothing) {
  const auto package = [](const std::string& name, const std::string& udt, int result) {
    return PackageFiles{{"manifest.json", ManifestOf(name, udt)},
                        {"main.lua", fmt::format("function f() return {} end", result)}};
  };
  ASSERT_OK(Install(package("a", "one", 1)));
  EXPECT_FAILS(Install(package("b", "one", 2)), kNameCollision,
               "package 'b' (in the store) defines 'one', which package 'a' (in the store)");
  EXPECT_FAILS(Install(package("a", "abs", 2)), kNameCollision, "built-in perigee.default.abs");
  EXPECT_EQ(Run("one()"), "1");
  ASSERT_OK(Install(package("a", "one", 3)));
  EXPECT_EQ(Run("one()"), "3");
  ASSERT_OK(DeletePackage(*registry_, "a"));
  EXPECT_THAT(Run("one()"), HasSubstr("UNKNOWN_FUNCTION"));
  EXPECT_OK(Install(package("b", "one", 2)));
}

TEST(Archive, TakesWhatPeopleZip) {
  const std::string manifest = ManifestOf("a", "one");
  const PackageFiles clean = {{"manifest.json", manifest}, {"main.lua", "function f() end"}};
  EXPECT_EQ(ReadArchive(Zipped({{"a\\Manifest.JSON", manifest},
                                {"a\\main.LUA", "function f() end"},
                                {"__MACOSX/a/._main.lua", "\x01"},
                                {"a/README.md", std::string(2 << 20, 'x')}}))
                .value(),
            clean);
  EXPECT_OK(Unzipped(Zipped({{"manifest.json", "\xef\xbb\xbf" + manifest + "\r\n"},
                             {"main.lua",
                              "\xef\xbb\xbf"
                              "function f()\r\nend"}})));
}

TEST(Archive, RefusesWhatIsBrokenOrTooLarge) {
  const auto with = [](const PackageFiles& changes) {
    PackageFiles files = changes;
    files.insert({{"manifest.json", ManifestOf("a", "one")}, {"main.lua", "function f() end"}});
    return Describe(Unzipped(Zipped(files)).status());
  };
  const auto with_udt = [&](const std::string& fields) {
    return with({{"manifest.json", R"({"name": "a", "transforms": [{)" + fields + "}]}"}});
  };
  EXPECT_EQ(with({}), "ok");
  EXPECT_THAT(with({{"../up.lua", ""}}), HasSubstr("leads out of the package"));
  EXPECT_THAT(with({{"/root.lua", ""}}), HasSubstr("leads out of the package"));
  EXPECT_THAT(with({{"./main.lua", ""}}), HasSubstr("has 'main.lua' twice"));
  EXPECT_EQ(ReadArchive(Zipped({{"top//a.lua", ""}, {"top/lib///b.lua", ""}})).value(),
            (PackageFiles{{"a.lua", ""}, {"lib/b.lua", ""}}));
  EXPECT_THAT(with({{"big.lua", std::string(2 << 20, ' ')}}), HasSubstr("'big.lua' is over the"));
  PackageFiles many;
  for (int i = 0; i < 7; ++i) many[fmt::format("{}.lua", i)] = std::string(1 << 20, ' ');
  EXPECT_THAT(with(many), HasSubstr("unpacked, the package is over the limit"));
  EXPECT_THAT(with({{"lib/x.lua", "\n("}}), HasSubstr("MODULE_SYNTAX: a/lib/x.lua:2:"));
  EXPECT_THAT(with({{"main.lua", "require('gone')"}}), HasSubstr("'gone' not found"));
  EXPECT_THAT(with({{"main.lua", ""}}), HasSubstr("'main.lua' has no function 'f'"));
  EXPECT_THAT(with({{"manifest.json", "{"}}), HasSubstr("manifest.json: invalid JSON"));
  EXPECT_THAT(with_udt(R"("name": "f", "arg": [])"), HasSubstr("transform 1: unknown key \"arg\""));
  EXPECT_THAT(with_udt(R"("name": "a.b")"), HasSubstr("the transform name"));
  EXPECT_THAT(with_udt(R"("name": "f", "args": ["int"])"), HasSubstr("not an argument constraint"));
  EXPECT_THAT(with_udt(R"("name": "f", "args": ["any?", "any"])"), HasSubstr("cannot follow"));
  EXPECT_THAT(with_udt(R"("name": "f", "args": [], "file": "x.lua")"), HasSubstr("no Lua file"));
  EXPECT_FAILS(Unzipped(Zipped({{"main.lua", ""}})), kInvalidPackage, "no manifest.json");
  EXPECT_FAILS(Unzipped("not a zip"), kInvalidPackage, "cannot open the archive");
}

TEST(Archive, DamageNeverGivesOtherCode) {
  const PackageFiles files = {{"manifest.json", ManifestOf("a", "one")},
                              {"main.lua", "function f() return 12345 end"}};
  const std::string zip = Zipped(files);
  const Value whole = Unzipped(zip).value()->body;
  for (size_t i = 0; i < zip.size(); ++i) {
    std::string damaged = zip;
    damaged[i] ^= 0x41;
    const auto package = Unzipped(damaged);
    EXPECT_TRUE(!package.ok() || (*package)->body == whole) << i;
    EXPECT_FALSE(Unzipped(zip.substr(0, i)).ok()) << i;
  }
}

TEST_F(PackagesTest, WhatALinkerUsedRunsWithoutTheRegistry) {
  Register({"m", "return 40"});
  ASSERT_OK(Install(
      {{"manifest.json", ManifestOf("a", "two")}, {"main.lua", "function f() return 2 end"}}));
  Create("scratch.s.forty", Declaration::Form::kLua, "return require('m')");
  Create("main.s.total", Declaration::Form::kJmespath, "scratch.s.forty() + two()");
  Create("main.s.unused", Declaration::Form::kLua, "return 0");
  const std::shared_ptr<const Snapshot> snapshot = registry_->snapshot();
  // The second finds it already compiled.
  for (const Linker& linker : {Linker(*snapshot), Linker(*snapshot)}) {
    EXPECT_EQ(Evaluated("main.s.total()", linker), "42");
    EXPECT_EQ(linker.ConcurrencyKey(), "a/ main.s.total scratch.s.forty");
    const Snapshot copy(linker.Used());
    EXPECT_EQ(Evaluated("main.s.total()", Linker(copy)), "42");
    EXPECT_THAT(Evaluated("main.s.unused()", Linker(copy)), HasSubstr("UNKNOWN_FUNCTION"));
  }
}

TEST_F(PackagesTest, ASourcesFunctionsStayOnTheReplicaAndShowInExpressions) {
  ASSERT_OK(DeclareExternalFunctions(
      *registry_, {{.name = "main.mysql.pi", .form = Declaration::Form::kExternal}}));
  const std::shared_ptr<const Snapshot> snapshot = registry_->snapshot();
  const Linker linker(*snapshot);
  const auto call = jmespath::Expression::Compile("main.mysql.pi()", {.resolver = &linker}).value();
  ASSERT_NE(ExternalFunctionOf(call.root()), nullptr);
  EXPECT_EQ(ExternalFunctionOf(call.root())->space(), "main.mysql");
  EXPECT_FAILS(DropFunction(*registry_, {"main.mysql.pi"}), kInvalidRequest, "by a data source");
  EXPECT_TRUE(registry_->ledger().Read({}).value().live.OfKind(kFunctionKind).empty());
}

TEST(Catalogs, AreReadFromTheirFiles) {
  const auto read = [](const std::string& name, const std::string& text) {
    const Scratch etc;
    etc.Write("function-namespace/" + name, text);
    return ReadCatalogs(etc.path());
  };
  const std::string manager = "function-namespace-manager.name";
  const Catalog catalog =
      read("Team.properties",
           "\xef\xbb\xbf" + manager + " = Memory\r\n\r\nsupported-function-languages=sql, Lua,\r\n")
          .value()
          .at(0);
  EXPECT_EQ(catalog.name + std::string(catalog.manager()), "teammemory");
  EXPECT_THAT(catalog.languages, testing::ElementsAre(Language::kJdbc, Language::kLua));
  EXPECT_EQ(read("notes.txt", "").value().at(0).name, "main");

  const std::tuple<std::string, std::string, std::string> refusals[] = {
      {"a", manager + "=mysql", "a.properties: '" + manager + "': unknown manager 'mysql'"},
      {"a", "", "a.properties: '" + manager + "': it is required"},
      {"a", manager + "=store\ncolour=red", "a.properties: 'colour': unknown key"},
      {"a", manager + "=store\nsupported-function-languages=CPP", "languages': unknown language"},
      {"a-b", manager + "=store", "a-b.properties: the catalog name"},
      {"perigee", manager + "=store", "holds the built-ins"},
  };
  for (const auto& [name, text, cause] : refusals) {
    EXPECT_FAILS(read(name + ".properties", text), kInvalidConfig, cause);
  }
}

}  // namespace
}  // namespace perigee
