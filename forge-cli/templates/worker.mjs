// Connects your agent to the suite: a line of JSON in, a line of JSON out.

/**
 * Call your agent here.
 * @param {{role: string, content: string}[]} messages The whole conversation in OpenAI's chat
 *   format, the new question last.
 * @param {Record<string, unknown>} turn Also has the trial's `attachments`, `tools`, `spec` and `dir`.
 * @returns {Promise<string>}
 */
async function answer(messages, turn) {
  const question = messages[messages.length - 1].content;
  if (question.includes("refund")) return "Refunds take 5 days.";
  if (question.includes("open")) return "We are open from 9 to 17.";
  return "I can't help with that.";
}

// Not node:readline, which also ends a line at U+2028.
let rest = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (rest + chunk).split("\n");
  rest = lines.pop() ?? "";
  for (const line of lines) {
    const turn = JSON.parse(line);
    const content = typeof turn.input === "string" ? turn.input : JSON.stringify(turn.input);
    const messages = [...turn.history, { role: "user", content }];
    console.log(JSON.stringify({ id: turn.id, answer: await answer(messages, turn) }));
  }
}
