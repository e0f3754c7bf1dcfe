// The recipe in docs/agents.md is the rest of this file.
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";

export async function connect(server, redirectUrl, askPerson) {
  const state = crypto.randomUUID();
  let address;
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "My agent", redirect_uris: [redirectUrl] },
    state: () => state,
    redirectToAuthorization: (url) => void (address = url),
  };
  for (const name of ["clientInformation", "codeVerifier", "discoveryState", "tokens"]) {
    let saved; // in memory
    authProvider[name] = () => saved;
    authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (saved = value);
  }
  const newTransport = () => new StreamableHTTPClientTransport(new URL(server), { authProvider, fetch: refreshOnce });
  const client = new Client({ name: "my-agent", version: "1" });
  const first = newTransport();
  try {
    await client.connect(first);
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    const answer = await askPerson(address);
    if (answer.get("state") !== state) throw new Error("the answer is to another request");
    await first.finishAuth(answer);
    await client.connect(newTransport());
  }
  return client;
}

// Calls that meet a 401 together would each send the same refresh token, which would end the grant.
const refreshes = new Map();
async function refreshOnce(url, init) {
  const token = init?.body?.get?.("refresh_token");
  if (!token) return fetch(url, init);
  if (!refreshes.has(token)) {
    refreshes.set(token, fetch(url, init).finally(() => setTimeout(() => refreshes.delete(token), 5000).unref()));
  }
  return (await refreshes.get(token)).clone();
}
