#include "runtime/lua/libraries/protobuf/schema.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "runtime/lua/libraries/protobuf/libprotobuf.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"

namespace perigee::lua {
namespace {

// libprotobuf recurses on each of these, and sets no limit.
constexpr int kMaxSchemaNesting = 64;
constexpr size_t kMaxImportChain = 64;
constexpr size_t kMaxMessageTypes = 5000;

constexpr std::string_view kWellKnownFolder = "google/protobuf/";

// Keeps a file's first problem. libprotobuf counts lines and columns from 0.
class FileProblem final : public pb::io::ErrorCollector, public pb::DescriptorPool::ErrorCollector {
 public:
  explicit FileProblem(std::string file) : file_(std::move(file)) {}

  void AddError(int line, int column, const std::string& message) override {
    if (!status.ok()) return;
    const std::string place = line < 0 ? "" : fmt::format(":{}:{}", line + 1, column + 1);
    status = Error(kModuleSyntax, "{}{}: {}", file_, place, message);
  }

  void AddError(const std::string& /*file*/, const std::string& element, const pb::Message* where,
                ErrorLocation part, const std::string& message) override {
    int line = -1;
    int column = 0;
    const bool found = part == IMPORT ? locations.FindImport(where, element, &line, &column)
                                      : locations.Find(where, part, &line, &column);
    AddError(line, column, found ? message : element + ": " + message);
  }

  pb::compiler::SourceLocationTable locations;
  absl::Status status;

 private:
  std::string file_;
};

void CheckBrackets(const std::string& source, FileProblem& problem) {
  pb::io::ArrayInputStream input(source.data(), static_cast<int>(source.size()));
  pb::io::Tokenizer tokens(&input, &problem);
  int braces = 0;
  int angles = 0;
  while (problem.status.ok() && tokens.Next()) {
    const pb::io::Tokenizer::Token& token = tokens.current();
    braces = std::max(0, braces + (token.text == "{") - (token.text == "}"));
    angles = std::max(0, angles + (token.text == "<") - (token.text == ">"));
    if (braces + angles <= kMaxSchemaNesting) continue;
    problem.AddError(token.line, token.column,
                     fmt::format("nested deeper than the limit of {}", kMaxSchemaNesting));
  }
}

size_t CountTypes(const pb::RepeatedPtrField<pb::DescriptorProto>& types) {
  size_t count = types.size();
  for (const pb::DescriptorProto& type : types) count += CountTypes(type.nested_type());
  return count;
}

class SchemaBuilder {
 public:
  SchemaBuilder(pb::DescriptorPool& pool, const ModuleFinder& finder,
                absl::FunctionRef<void(size_t)> charge)
      : pool_(pool), finder_(finder), charge_(charge) {}

  absl::Status AddSource(const Module& module) {
    const std::string source =
        absl::StrReplaceAll(std::string(WithoutBom(module.source)), {{"\r\n", "\n"}, {"\r", "\n"}});
    FileProblem problem(module.name);
    CheckBrackets(source, problem);
    RETURN_IF_ERROR(problem.status);
    pb::io::ArrayInputStream input(source.data(), static_cast<int>(source.size()));
    pb::io::Tokenizer tokens(&input, &problem);
    pb::compiler::Parser parser;
    parser.RecordErrorsTo(&problem);
    parser.RecordSourceLocationsTo(&problem.locations);
    pb::FileDescriptorProto file;
    file.set_name(module.name);
    if (!parser.Parse(&tokens, &file)) problem.AddError(-1, 0, "not a .proto file");
    RETURN_IF_ERROR(problem.status);
    return AddFile(file, problem);
  }

  // Returns the names of its files.
  absl::StatusOr<std::vector<std::string>> AddSet(const Module& module) {
    pb::FileDescriptorSet set;
    if (!set.ParseFromString(module.source) || set.file().empty()) {
      return Error(kModuleSyntax, "{}: not a descriptor set, as protoc --descriptor_set_out writes",
                   module.name);
    }
    std::vector<std::string> names;
    for (pb::FileDescriptorProto& file : *set.mutable_file()) {
      if (in_set_.emplace(file.name(), &file).second) names.push_back(file.name());
    }
    for (const std::string& name : names) {
      RETURN_IF_ERROR(WithContext(AddImport(name).status(), module.name));
    }
    return names;
  }

 private:
  // Returns its name in the pool; empty if there is no such file.
  absl::StatusOr<std::string> AddImport(const std::string& path) {
    if (pool_.FindFileByName(path) != nullptr) return path;
    FileProblem problem(path);
    if (const auto found = in_set_.find(path); found != in_set_.end()) {
      RETURN_IF_ERROR(AddFile(*found->second, problem));
      return path;
    }
    if (const pb::FileDescriptor* known =
            path.starts_with(kWellKnownFolder)
                ? pb::DescriptorPool::generated_pool()->FindFileByName(path)
                : nullptr) {
      pb::FileDescriptorProto file;
      known->CopyTo(&file);
      RETURN_IF_ERROR(AddFile(file, problem));
      return path;
    }
    if (!finder_ || !path.ends_with(kSchemaSuffixes[0])) return std::string();
    std::shared_ptr<const Module> module = finder_(path);
    if (module == nullptr) module = finder_(path.substr(path.rfind('/') + 1));
    if (module == nullptr) return std::string();
    if (pool_.FindFileByName(module->name) == nullptr) RETURN_IF_ERROR(AddSource(*module));
    return module->name;
  }

  absl::Status AddFile(pb::FileDescriptorProto& file, FileProblem& problem) {
    const auto fail = [&](const std::string& import, const std::string& message) {
      problem.AddError(file.name(), import, &file, FileProblem::IMPORT, message);
      return problem.status;
    };
    if (std::ranges::find(importing_, file.name()) != importing_.end()) {
      problem.AddError(-1, 0, "it imports itself, directly or through others");
      return problem.status;
    }
    importing_.push_back(file.name());
    for (std::string& import : *file.mutable_dependency()) {
      if (importing_.size() > kMaxImportChain) {
        return fail(import, fmt::format("imports go deeper than the limit of {}", kMaxImportChain));
      }
      ASSIGN_OR_RETURN(std::string name, AddImport(import));
      if (name.empty()) {
        return fail(import, fmt::format("module {} not found: register it first",
                                        Quote(import.substr(import.rfind('/') + 1))));
      }
      import = std::move(name);
    }
    importing_.pop_back();
    types_ += CountTypes(file.message_type());
    if (types_ > kMaxMessageTypes) {
      return Error(kModuleSyntax, "{}: the schema has more message types than the limit of {}",
                   file.name(), kMaxMessageTypes);
    }
    file.clear_source_code_info();
    charge_(2 * file.SpaceUsedLong());  // About what its descriptors and prototypes take.
    if (pool_.BuildFileCollectingErrors(file, &problem) == nullptr) {
      problem.AddError(-1, 0, "not a valid schema");
    }
    return problem.status;
  }

  pb::DescriptorPool& pool_;
  const ModuleFinder& finder_;
  absl::FunctionRef<void(size_t)> charge_;
  std::map<std::string, pb::FileDescriptorProto*> in_set_;
  std::vector<std::string> importing_;
  size_t types_ = 0;
};

}  // namespace

Schema::Schema()
    : pool_(std::make_unique<pb::DescriptorPool>()),
      factory_(std::make_unique<pb::DynamicMessageFactory>(pool_.get())) {}

Schema::~Schema() = default;

absl::StatusOr<std::unique_ptr<Schema>> Schema::Build(const Module& module,
                                                      const ModuleFinder& finder,
                                                      absl::FunctionRef<void(size_t)> charge) {
  // libprotobuf would complain of users' schemas and data on standard error, once for each record.
  static const pb::LogSilencer silencer;
  auto schema = std::make_unique<Schema>();
  SchemaBuilder builder(*schema->pool_, finder, charge);
  std::vector<std::string> files = {module.name};
  if (IsDescriptorSet(module.name)) {
    ASSIGN_OR_RETURN(files, builder.AddSet(module));
  } else {
    RETURN_IF_ERROR(builder.AddSource(module));
  }
  // protoc writes a file after those that it imports.
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    const std::string& package = schema->pool_->FindFileByName(*file)->package();
    const std::string scope = package.empty() ? "" : package + ".";
    if (std::ranges::count(schema->scopes_, scope) == 0) schema->scopes_.push_back(scope);
  }
  return schema;
}

const pb::Message& Schema::PrototypeOf(const pb::Descriptor& type) const {
  return *factory_->GetPrototype(&type);
}

}  // namespace perigee::lua
