// An agent in plain JavaScript, which knows nothing of the harness.

import { readFile } from "node:fs/promises";

export async function answer(question) {
  const messages = [
    { role: "system", content: await readFile("prompt.txt", "utf8") },
    { role: "user", content: question },
  ];
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({ model: "small", messages }),
  });
  return (await response.json()).choices[0].message.content;
}
