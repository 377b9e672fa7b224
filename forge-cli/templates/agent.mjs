/**
 * The agent under test. Call yours here. A second parameter has `messages`, the whole conversation.
 * @param {string} question
 * @returns {Promise<string>}
 */
export async function answer(question) {
  if (question.includes("refund")) return "Refunds take 5 days.";
  if (question.includes("open")) return "We are open from 9 to 17.";
  return "I can't help with that.";
}
