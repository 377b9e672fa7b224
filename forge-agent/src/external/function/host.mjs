// Serves a JavaScript function as a worker. Its arguments are `agent` or `check`, a file, and a name.

import { pathToFileURL } from "node:url";

const [role, file, name] = process.argv.splice(1);
// What the function prints is no message.
const say = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
const exported = file && (await import(pathToFileURL(file).href).catch(giveUp));

function giveUp(error) {
  console.error(describe(error));
  if (error?.code === "ERR_UNKNOWN_FILE_EXTENSION") console.error("For TypeScript, install tsx in the project.");
  if (error?.code?.endsWith?.("MODULE_NOT_FOUND") && process.env.FORGE_CHECKOUT) {
    console.error("The base gets no copy of your built JavaScript; have `base_setup` make its own.");
  }
  process.exit(1);
}

/** The export of that name, which may be a method. CommonJS has its exports under `default`. */
function find(name) {
  for (const module of [exported, exported.default]) {
    const path = name.split(".");
    const last = path.pop();
    const owner = path.reduce((value, key) => value?.[key], module);
    if (typeof owner?.[last] === "function") return owner[last].bind(owner);
  }
  throw new Error(`${file} exports no function \`${name}\``);
}

async function ask(turn) {
  const content = typeof turn.input === "string" ? turn.input : JSON.stringify(turn.input);
  const { history, spec, dir, attachments } = turn;
  const messages = [...history, { role: "user", content }];
  const answer = await agent(turn.input, { messages, history, spec, dir, attachments });
  if (answer === undefined) throw new Error(`\`${name}\` returned nothing`);
  if (!answer?.[Symbol.asyncIterator]) return answer;
  let text = "";
  for await (const piece of answer) {
    if (typeof piece !== "string") throw new Error(`\`${name}\` streamed something that is no text`);
    text += piece;
  }
  return text;
}

const AsyncFunction = ask.constructor;
const compiled = new Map();

/** An expression, or else the body of a function. */
function inline(source, parameters) {
  const key = `${parameters} ${source}`;
  if (!compiled.has(key)) {
    try {
      const expression = source.replace(/;\s*$/, "");
      compiled.set(key, AsyncFunction(...parameters, `return (\n${expression}\n)`));
    } catch {
      compiled.set(key, AsyncFunction(...parameters, source));
    }
  }
  return compiled.get(key);
}

async function check({ input: { code, answer, row, transcript, context, transforms }, history }) {
  const given = context
    ? { output: answer, context }
    : { answer, row, transcript: { messages: history, ...transcript } };
  const run = file ? find(code) : inline(code, Object.keys(given));
  const steps = transforms.map((source) => inline(source, Object.keys(given)));
  try {
    for (const step of steps) given.output = await step(given.output, context);
    let result = await run(...Object.values(given));
    // Code that is written in place may be a whole function.
    if (typeof result === "function") result = await result(...Object.values(given));
    return { returned: result ?? null };
  } catch (error) {
    if (error?.name === "AssertionError") return { returned: { pass: false, reason: error.message } };
    if (error instanceof ReferenceError) throw error;
    return { raised: describe(error) };
  }
}

function describe(error) {
  const lines = String(error?.stack ?? error).split("\n");
  return lines.filter((line) => !/^\s+at .*(\[eval|node:)/.test(line)).join("\n");
}

const agent = role === "agent" && find(name);
// Not node:readline, which also ends a line at U+2028.
let rest = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = chunk.split("\n");
  lines[0] = rest + lines[0];
  rest = lines.pop();
  for (const line of lines) {
    const turn = JSON.parse(line);
    try {
      say(`${JSON.stringify({ id: turn.id, answer: await (agent ? ask(turn) : check(turn)) })}\n`);
    } catch (error) {
      say(`${JSON.stringify({ id: turn.id, error: describe(error) })}\n`);
    }
  }
}
// The function may have left a connection or a timer open.
process.exit();
