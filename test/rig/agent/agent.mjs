// An MCP client whose one argument is a server's URL. It finds the provider, registers there,
// prints the address at which its user is to sign in, and then calls the tool whoami.
import { once } from "node:events";
import { createServer } from "node:http";
import {
  Client,
  discoverOAuthProtectedResourceMetadata,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

const server = new URL(process.argv[2]);
const callbacks = createServer().listen(0, "127.0.0.1");
await once(callbacks, "listening");
const redirectUrl = `http://127.0.0.1:${callbacks.address().port}/callback`;

const authProvider = {
  redirectUrl,
  clientMetadata: {
    application_type: "native",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code"],
    token_endpoint_auth_method: "none",
  },
  redirectToAuthorization: (address) => console.log(`open ${address} to sign in`),
};
for (const name of ["clientInformation", "codeVerifier", "discoveryState", "tokens"]) {
  let saved;
  authProvider[name] = () => saved;
  authProvider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => void (saved = value);
}
const newClient = () => new Client({ name: "agent", version: "1" });
const newTransport = () => new StreamableHTTPClientTransport(server, { authProvider });

// With no challenge to go by, the SDK asks at the well-known path.
console.log(`resource ${(await discoverOAuthProtectedResourceMetadata(server)).resource}`);

const callback = once(callbacks, "request");
const refused = newTransport();
try {
  await newClient().connect(refused);
  throw new Error("the server asked for no token");
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
}
const [request, response] = await callback;
await new Promise((done) => response.end("Signed in", done));
await refused.finishAuth(new URL(request.url, redirectUrl).searchParams);

const client = newClient();
await client.connect(newTransport());
const result = await client.callTool({ name: "whoami", arguments: {} });
console.log(`the caller is ${result.content[0].text}`);
await client.close();
process.exit();
