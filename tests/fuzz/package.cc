// The files that operators supply. Every input is read as a package's manifest, as a zip archive
// and as a .properties file. One that starts with kPathsMark also names the entries of an archive,
// since a fuzzer cannot get past an archive's checksums.

#include "registry/packages/package.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.h"
#include "record/json.h"
#include "registry/properties.h"
#include "runtime/jmespath/signature.h"
#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

constexpr std::string_view kPathsMark = "paths\n";

const PackageFiles& ExamplePackage() {
  static const PackageFiles files = ReadSourceDirectory("examples/udt").value();
  return files;
}

// Empty if libzip refuses a name.
std::string Zipped(const PackageFiles& files) {
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("perigee-fuzz-{}.zip", getpid());
  if (files.empty() || !WriteArchiveFile(files, path).ok()) return "";
  std::string zip = FileText(path);
  std::filesystem::remove(path);
  return zip;
}

void CheckArchive(std::string_view zip) {
  absl::StatusOr<PackageFiles> files = ReadArchive(zip);
  if (!files.ok()) return RequireClear(files.status());
  for (const auto& [path, content] : *files) {
    const std::string rooted = "/" + path;
    Require(!path.starts_with('/') && rooted.find("/.") == std::string::npos &&
                path.find('\\') == std::string::npos,
            "a path is within its package, and not hidden", path);
    Require(IsUtf8(path) && path.size() <= kMaxPackagePathBytes, "a path is short text", path);
  }
  files->emplace(kManifestPath, "{}");  // Then no folder is shared by all.
  const absl::StatusOr<PackageFiles> again = ReadArchive(Zipped(*files));
  RequireOk(again.status(), "our archives can be read");
  Require(*again == *files, "files survive being packed");
}

void CheckManifest(std::string_view text) {
  PackageFiles files = ExamplePackage();
  files[std::string(kManifestPath)] = text;
  const auto package = BuildPackage(files, "", {.time = std::chrono::minutes(1)}, Cancellation());
  if (!package.ok()) return RequireClear(package.status());

  RequireCanonical((*package)->body);
  const Value manifest = ParseJson(WithoutBom(text)).value();
  const ListView listed = manifest.view().as_map()["transforms"].as_list();
  const PackageView view(**package);
  Require(view.udts().size() == listed.size(), "a package has just the transforms that it lists");
  for (const ValueView entry : listed) {
    const std::optional<Udt> udt = view.FindUdt(entry.as_map()["name"].as_string());
    Require(udt && view.FindFile(udt->file), "a transform and its file are found by name");
    const auto signature = jmespath::Signature::Parse(udt->args);
    RequireOk(signature.status(), "a transform's signature can be read");
    Require(signature->parameters().size() == entry.as_map()["args"].as_list().size(),
            "a transform has the arguments that are listed", udt->args);
  }
}

// What registry/properties.h says, as plainly as it can be done. Nothing if the file is faulty.
std::optional<std::map<std::string, std::string>> ModelProperties(std::string_view text) {
  if (!IsUtf8(text) || text.find('\0') != std::string_view::npos) return std::nullopt;
  static const LazyRE2 kQuoted = {R"(".*"|'.*')"};
  std::map<std::string, std::string> values;
  std::string key;
  std::string value;
  bool separated = false;
  for (const char byte : std::string(WithoutBom(text)) + '\n') {
    if (byte != '\n' && byte != '\r') {
      if (separated) value += byte;
      if (byte == '=' || byte == ':') separated = true;
      if (!separated) key += absl::ascii_tolower(byte);
      continue;
    }
    absl::StripAsciiWhitespace(&key);
    absl::StripAsciiWhitespace(&value);
    const bool ignored =
        key.starts_with('#') || key.starts_with('!') || (key.empty() && !separated);
    const bool quoted = RE2::FullMatch(value, *kQuoted) && !key.ends_with("password");
    if (!ignored && (!separated || quoted || !values.emplace(key, value).second))
      return std::nullopt;
    key = value = "";
    separated = false;
  }
  return values;
}

void CheckProperties(std::string_view text) {
  absl::StatusOr<Properties> properties = Properties::Parse("a.properties", text);
  const auto model = ModelProperties(text);
  Require(properties.ok() == model.has_value(), "a file is refused just if it is faulty");
  if (!properties.ok()) return RequireClear(properties.status());
  for (const auto& [key, value] : *model) {
    Require(properties->Take(key) == value, "a property has its value", key);
  }
  RequireOk(properties->CheckAllTaken(), "there are no other properties");
}

void FuzzPackage(std::string_view input) {
  CheckManifest(input);
  CheckArchive(input);
  CheckProperties(input);
  if (!input.starts_with(kPathsMark)) return;
  PackageFiles files;
  for (const auto path : absl::StrSplit(std::string(input.substr(kPathsMark.size())), '\n')) {
    if (files.size() < 8) files.emplace(path, path);
  }
  CheckArchive(Zipped(files));
}

Texts PackageSeeds() {
  Texts seeds = FoundIn("docs/configuration.md", "(?s)```properties\n(.*?)```");
  seeds.push_back(FileText("examples/udt/manifest.json"));
  seeds.push_back(Zipped(ExamplePackage()));
  for (const char* folder : {"", "./", "udt/", "udt\\"}) {
    std::string& paths = seeds.emplace_back(kPathsMark);
    for (const auto& [path, content] : ExamplePackage()) paths += folder + path + "\n";
  }
  return seeds;
}

Texts PackageWords() {
  return Words(R"("function": "description": "file": "args": "name": array[ any integer bytes )"
               R"(expression ... ? | ../ ./ // .LUA .proto .desc manifest.json lib/words.lua)");
}

}  // namespace

const Target kPackageTarget = {"package", FuzzPackage, PackageSeeds, PackageWords};

}  // namespace perigee::fuzz
