// Connects to the MCP server at its one argument, and calls the tool whoami, three at a time, until that fails.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { connect } from "./connect.mjs";

const callbacks = createServer().listen(0, "127.0.0.1");
await once(callbacks, "listening");
const redirectUrl = `http://127.0.0.1:${callbacks.address().port}/callback`;

async function askPerson(address) {
  console.log(`open ${address} to sign in`);
  const [request, response] = await once(callbacks, "request");
  await new Promise((done) => response.end("Back at the agent", done));
  return new URL(request.url, redirectUrl).searchParams;
}

const tokens = new Set();
const plainFetch = fetch;
globalThis.fetch = async (url, init) => {
  const reply = await plainFetch(url, init);
  const token = new Headers(init?.headers).get("Authorization");
  if (token && reply.ok) tokens.add(token);
  return reply;
};

try {
  const client = await connect(process.argv[2], redirectUrl, askPerson);
  for (;;) {
    const results = await Promise.all([1, 2, 3].map(() => client.callTool({ name: "whoami", arguments: {} })));
    console.log(`${results[0].content[0].text} refreshed=${tokens.size > 1}`);
    await setTimeout(300);
  }
} catch (error) {
  console.log(`stopped: ${error.code} ${error.message}`);
  process.exit();
}
