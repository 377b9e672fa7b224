#!/usr/bin/env node
// Runs the binary that this platform's package holds.

const { spawn } = require("node:child_process");

const { platform, arch } = process;
const holder = `forge-harness-cli-${platform}-${arch}`;
let binary;
try {
  binary = require.resolve(`${holder}/forge-harness${platform === "win32" ? ".exe" : ""}`);
} catch {
  console.error(`error: ${holder} is not installed. It is an optional dependency, so don't omit those.`);
  process.exit(2);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
// Ctrl-C reaches both processes, and a second one would make the command give up its results.
process.on("SIGINT", () => {});
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code, signal) => {
  process.exit(code ?? 128 + require("node:os").constants.signals[signal]);
});
