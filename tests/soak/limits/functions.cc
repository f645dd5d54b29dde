// The sections "Functions and packages" and "Jobs".
#include "perigee/v1/packages.pb.h"
#include "registry/packages/archive.h"
#include "tests/jobs/sets.h"
#include "tests/soak/limits/trial.h"

namespace perigee::soak {
namespace {

std::string Create(Rig& rig, const std::string& name, const std::string& fields = "",
                   const std::string& body = "`1`") {
  return rig.Call("Functions.Create",
                  fmt::format("{{'function':{{{}'name':'{}','returns':'any','jmespath':'{}'}}}}",
                              fields, name, body));
}

std::string WithParameter(const std::string& name, const std::string& type) {
  return fmt::format("'parameters':[{{'name':'{}','type':'{}'}}],", name, type);
}

std::string Overload(Rig& rig, size_t count) {
  std::string outcome;
  for (size_t i = 0; i < count; ++i) {
    outcome = Create(rig, "main.s.f",
                     "'parameters':[" + Numbered("{'name':'p#','type':'any'}", i) + "],");
  }
  return outcome;
}

std::string CallChain(Rig& rig, size_t depth) {
  std::string call = "`1`";
  for (size_t i = 0; i < depth; ++i) {
    const std::string name = fmt::format("main.s.f{}", i);
    if (std::string outcome = Create(rig, name, "", call); outcome != "ok") return outcome;
    call = name + "()";
  }
  return rig.Evaluate(call);
}

// Each branch counts itself and every leaf.
std::string CallTree(Rig& rig, size_t count) {
  constexpr size_t kLeaves = 39;
  for (size_t i = 0; i < kLeaves; ++i) Require(Create(rig, fmt::format("main.s.leaf{}", i)));
  const auto leaves = [](size_t some) { return "[" + Numbered("main.s.leaf#()", some) + "]"; };
  const size_t branches = (count - 1) / (kLeaves + 1);
  for (size_t i = 0; i < branches; ++i) {
    Require(Create(rig, fmt::format("main.s.branch{}", i), "", leaves(kLeaves)));
  }
  Require(Create(rig, "main.s.last"));
  const size_t rest = count - 1 - branches * (kLeaves + 1);
  return rig.Evaluate(fmt::format("[{}, main.s.last(), {}]", Numbered("main.s.branch#()", branches),
                                  rest > 0 ? leaves(rest) : "@"));
}

PackageFiles SmallPackage(size_t transforms = 1) {
  const std::string list =
      Numbered(R"({"name":"t#","args":[],"file":"main.lua","function":"f"})", transforms);
  return {{"manifest.json", R"({"name":"p","transforms":[)" + list + "]}"},
          {"main.lua", "function f() return 1 end"}};
}

std::string Zip(Rig& rig, const PackageFiles& files) {
  Require(Describe(WriteArchiveFile(files, rig.files.path() + "/p.zip")));
  return rig.files.Read("p.zip");
}

std::string InstallZip(Rig& rig, std::string zip) {
  v1::InstallPackageRequest request;
  request.set_zip(std::move(zip));
  return rig.Call("Packages.Install", request);
}

std::string Install(Rig& rig, const PackageFiles& files) {
  return InstallZip(rig, Zip(rig, files));
}

std::string InstallWithFiles(Rig& rig, size_t count, std::string_view ending) {
  PackageFiles files = SmallPackage();
  while (files.size() < count) files[fmt::format("{}.{}", files.size(), ending)] = "";
  return Install(rig, files);
}

// Noise takes it nearly to the size, and the archive's comment the rest of the way.
std::string InstallOfSize(Rig& rig, size_t size) {
  PackageFiles files = SmallPackage();
  std::string& noise = files["noise.bin"];
  noise.resize(size - 32 * kKiB);
  std::minstd_rand random;  // NOLINT(cert-msc*)
  for (char& byte : noise) byte = static_cast<char>(random() >> 8);
  std::string zip = Zip(rig, files);
  const size_t comment = size - zip.size();
  zip.replace(zip.size() - 2, 2, {static_cast<char>(comment), static_cast<char>(comment >> 8)});
  return InstallZip(rig, Padded(std::move(zip), size));
}

v1::Job RunJobOn(Rig& rig, const std::string& body, const std::string& fields = "") {
  rig.Define(body);
  const v1::Job job = StartJob(rig.client(), fields + "'set':'demo','function':'m.f'");
  return AwaitJob(rig.client(), job.id());
}

constexpr char kTouch[] = "rec.b = 1; aerospike:update(rec)";

}  // namespace

std::vector<Trial> FunctionTrials() {
  const std::string names = "A catalog or schema name; a namespaced function's own";
  const std::string parameters = "Parameters; a parameter's name";
  const std::string texts = "A body; a description; a pattern of `Functions.List`";
  const std::string unpacked = "A package's manifest and Lua, unpacked";
  const std::string contents = "Transforms in a package; a path in it";
  return {
      {names, "128 bytes;", 128, "catalog name has 129 bytes; the limit is 128",
       [](Rig& rig, size_t n) {
         rig.files.Write("function-namespace/" + Repeat("c", n) + ".properties",
                         "function-namespace-manager.name=memory");
         return Starts({"--config-dir", rig.files.path()});
       }},
      {names, "128 bytes;", 128, Exceeds(128),
       [](Rig& rig, size_t n) { return Create(rig, "main." + Repeat("s", n) + ".f"); }},
      {names, "; 256", 256, Exceeds(256),
       [](Rig& rig, size_t n) { return Create(rig, "main.s." + Repeat("f", n)); }},
      {parameters, "100;", 100, Exceeds(100),
       [](Rig& rig, size_t n) {
         return Create(rig, "main.s.f",
                       "'parameters':[" + Numbered("{'name':'p#','type':'any'}", n) + "],");
       }},
      {parameters, "; 100 bytes", 100, Exceeds(100),
       [](Rig& rig, size_t n) {
         return Create(rig, "main.s.f", WithParameter(Repeat("p", n), "any"));
       }},
      {"Overloads of one name", "100", 100, Exceeds(100), Overload},
      {"Types inside each other", "8 deep", 8, "^INVALID_REQUEST: .*type",
       [](Rig& rig, size_t n) {
         return Create(rig, "main.s.f",
                       WithParameter("p", Repeat("array(", n) + "any" + Repeat(")", n)));
       }},
      {texts, "1 MiB;", kMiB, Exceeds(kMiB),
       [](Rig& rig, size_t n) {
         return rig.Call("Functions.Create",
                         "{'function':{'name':'main.s.f','returns':'any','lua':'" +
                             Padded("return 1", n) + "'}}");
       }},
      {texts, "; 4 KiB;", 4 * kKiB, Exceeds(4 * kKiB),
       [](Rig& rig, size_t n) {
         return Create(rig, "main.s.f", "'description':'" + Repeat("d", n) + "',");
       }},
      {texts, "; 1 KiB", kKiB, Exceeds(kKiB),
       [](Rig& rig, size_t n) {
         return rig.Call("Functions.List", "{'pattern':'" + Repeat("%", n) + "'}");
       }},
      {"Functions that call each other", "16 deep", 16, Exceeds(16), CallChain},
      {"Users' functions in one request, each counted once for every body that calls it", "1,000",
       1000, Exceeds(1000), CallTree},
      {"An archive", "16 MiB", 16 * kMiB, Exceeds(16 * kMiB), InstallOfSize, 16 * kMiB + 1,
       Trial::Slow::kBoth},
      {"An archive", "10,000 entries", 10'000, Exceeds(10'000),
       [](Rig& rig, size_t n) { return InstallWithFiles(rig, n, "txt"); }},
      {unpacked, "1,000 files", 1000, Exceeds(1000),
       [](Rig& rig, size_t n) { return InstallWithFiles(rig, n, "lua"); }},
      {unpacked, "of 1 MiB", kMiB, Exceeds(kMiB),
       [](Rig& rig, size_t n) {
         PackageFiles files = SmallPackage();
         files["main.lua"].resize(n, ' ');
         return Install(rig, files);
       }},
      {unpacked, "6 MiB in all", 6 * kMiB, Exceeds(6 * kMiB),
       [](Rig& rig, size_t n) {
         PackageFiles files = SmallPackage();
         for (const auto& [path, content] : files) n -= content.size();
         for (; n > 0; n -= std::min(n, kMiB)) {
           files[fmt::format("{}.lua", n)] = std::string(std::min(n, kMiB), ' ');
         }
         return Install(rig, files);
       }},
      {contents, "1,000;", 1000, Names("INVALID_PACKAGE", 1000),
       [](Rig& rig, size_t n) { return Install(rig, SmallPackage(n)); }},
      {contents, "; 255 bytes", 255, Names("INVALID_PACKAGE", 255),
       [](Rig& rig, size_t n) {
         PackageFiles files = SmallPackage();
         files[Repeat("p", n - 4) + ".lua"] = "";
         return Install(rig, files);
       }},
  };
}

std::vector<Trial> JobTrials() {
  const std::string shown = "Failures and dry-run samples that a job shows";
  return {
      {"Jobs that are running or paused", "100", 100, "^TOO_MANY_JOBS: 100 ",
       [](Rig& rig, size_t n) {
         Fill(rig.client(), "demo", 1000);
         rig.Define("");
         const std::string job = "'set':'demo','function':'m.f','rate_limit':1";
         for (size_t i = 1; i < n; ++i) StartJob(rig.client(), job);
         return rig.Call("Jobs.Start", "{'namespace':'test'," + job + "}");
       },
       101, Trial::Slow::kWithin},
      {"A job's request", "1 MiB", kMiB, Exceeds(kMiB),
       [](Rig& rig, size_t n) {
         rig.Define("");
         auto request =
             MessageFrom<v1::StartJobRequest>("{'namespace':'test','set':'demo','function':'m.f'}");
         PadTo(n, request, *request.add_args()->mutable_string());
         return rig.Call("Jobs.Start", request);
       }},
      {"The list of a job's sets and their parts", "8 MiB, which is about 5,000 sets", 5000,
       Exceeds(8 * kMiB),
       [](Rig& rig, size_t n) {
         rig.Define("");
         for (size_t i = 0; i < n; ++i) Fill(rig.client(), fmt::format("s{}", i), 1);
         return rig.Call("Jobs.Start", "{'namespace':'test','function':'m.f','rate_limit':1}");
       },
       7000, Trial::Slow::kBoth},
      {shown, "20 and", 20, CutTo(20),
       [](Rig& rig, size_t n) {
         Fill(rig.client(), "demo", static_cast<int>(n));
         return Kept(RunJobOn(rig, "error('no')").failures_size(), n);
       }},
      {shown, "and 10", 10, CutTo(10),
       [](Rig& rig, size_t n) {
         Fill(rig.client(), "demo", static_cast<int>(n));
         return Kept(RunJobOn(rig, kTouch, "'dry_run':true,").samples_size(), n);
       }},
      // A record's header and its bin's name take the rest.
      {shown, "over 64 KiB", 64 * kKiB - 100, "^cut to 0$",
       [](Rig& rig, size_t n) {
         Fill(rig.client(), "demo", 0, 1,
              [&](int) { return R"({"a":")" + Repeat("x", n) + "\"}"; });
         return Kept(RunJobOn(rig, kTouch, "'dry_run':true,").samples().at(0).before().bins_size(),
                     1);
       },
       64 * kKiB},
  };
}

}  // namespace perigee::soak
