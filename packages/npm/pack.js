// Packs the launcher, and a binary as this platform's package: `node pack.js BINARY FOLDER`.

const { execFileSync, execSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64"];
const NAME = "forge-harness-cli";

const [binary, out] = process.argv.slice(2).map((word) => path.resolve(word));
const root = path.join(__dirname, "..", "..");
const version = execFileSync(binary, ["--version"], { encoding: "utf8" }).trim().split(" ").pop();
const shared = {
  version,
  description: "A required check for AI agents that tells a regression from noise",
  license: "MIT OR Apache-2.0",
  repository: process.env.FORGE_RELEASE_URL,
};

function pack(file, manifest) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "forge-npm-"));
  const texts = ["README.md", "LICENSE-MIT", "LICENSE-APACHE"].map((name) => path.join(root, name));
  for (const from of [file, ...texts]) fs.copyFileSync(from, path.join(folder, path.basename(from)));
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ ...shared, ...manifest }, null, 2));
  execSync("npm pack --silent", { cwd: folder, env: { ...process.env, npm_config_pack_destination: out } });
  fs.rmSync(folder, { recursive: true });
}

const { platform, arch } = process;
pack(binary, { name: `${NAME}-${platform}-${arch}`, os: [platform], cpu: [arch] });
pack(path.join(__dirname, "forge-harness.js"), {
  name: NAME,
  bin: { "forge-harness": "forge-harness.js" },
  optionalDependencies: Object.fromEntries(PLATFORMS.map((it) => [`${NAME}-${it}`, version])),
});
