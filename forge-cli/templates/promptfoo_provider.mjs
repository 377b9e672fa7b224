// Calls a provider that was written for promptfoo.

import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";

const { file, name, command, options, takes_vars } = JSON.parse("$PROVIDER");

/** @returns {Promise<(prompt: string, context: object) => any>} */
async function load() {
  if (command) {
    return (prompt, context) => {
      const words = [...command.slice(1), prompt, JSON.stringify(options), JSON.stringify(context)];
      return { output: execFileSync(command[0], words, { encoding: "utf8" }).trim() };
    };
  }
  if (!file) return (prompt) => ({ output: prompt });
  const exported = (await import(pathToFileURL(file).href))[name ?? "default"];
  const isClass = /^class\b/.test(String(exported)) || exported.prototype?.callApi;
  const provider = isClass ? new exported(options) : exported;
  return provider.callApi?.bind(provider) ?? provider;
}

const callApi = await load();

/**
 * @param {string} _question
 * @param {{messages: {role: string, content: string}[]}} turn
 */
export async function answer(_question, { messages }) {
  const vars = takes_vars ? JSON.parse(messages.shift().content) : {};
  const prompt = messages.length === 1 ? messages[0].content : JSON.stringify(messages);
  const { output, error } = await callApi(prompt, { vars });
  if (error) throw new Error(error);
  return output;
}
