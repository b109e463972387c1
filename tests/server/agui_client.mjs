// Drives an endpoint with the official client: one message, then each interrupt resolved with the next payload.

import { HttpAgent } from "@ag-ui/client";

const [url, payloads] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId: "thread" });
const interrupts = [];
agent.addMessage({ id: "first", role: "user", content: "Pay the invoice." });
let { result } = await agent.runAgent();
for (const payload of JSON.parse(payloads)) {
  const [interrupt] = agent.pendingInterrupts;
  interrupts.push(interrupt);
  ({ result } = await agent.runAgent({ resume: [{ interruptId: interrupt.id, status: "resolved", payload }] }));
}
console.log(JSON.stringify({ result, interrupts, messages: agent.messages, pending: agent.pendingInterrupts }));
