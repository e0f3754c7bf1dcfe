// Runs oidc-provider with plain pages. Its one argument is a folder with
// settings.json, and with accounts.json, which is read anew for each use.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider, { interactionPolicy } from "oidc-provider";

const read = (name) => JSON.parse(readFileSync(`${process.argv[2]}/${name}.json`));
const { issuer, host, port, key, clients, refreshes, tokenSeconds, secondFactor } = read("settings");
const mount = new URL(issuer).pathname.replace(/\/$/, "");
const day = 24 * 60 * 60;

// By default it answers server_error to a browser whose account has been removed.
const policy = interactionPolicy.base();
policy.get("login").checks.add(new interactionPolicy.Check("no_account", "the account is gone", "login_required", ({ oidc }) => !oidc.account));

// An agent that registers itself is native, and would be asked for a consent that has no page here.
policy.get("consent").checks.remove("native_client_prompt");

const provider = new Provider(issuer, {
  clients: clients.map((client) => ({ grant_types: ["authorization_code", "refresh_token"], backchannel_logout_session_required: true, ...client })),
  jwks: { keys: [key] },
  cookies: { keys: ["test"] },
  claims: {
    email: ["email", "email_verified"],
    profile: ["preferred_username", "groups", "roles", "realm_access", "https://example.test/groups", "hasgroups"],
  },
  acrValues: ["pwd", "mfa"],
  conformIdTokenClaims: false,
  issueRefreshToken: () => refreshes,
  rotateRefreshToken: true,
  ttl: { AccessToken: tokenSeconds, ClientCredentials: day, Grant: day, IdToken: tokenSeconds, Interaction: day, RefreshToken: day, Session: day },
  findAccount: (_, id) => {
    const claims = read("accounts")[id];
    return claims && { accountId: id, claims: () => ({ sub: id, ...claims }) };
  },
  extraTokenClaims: (_, token) => read("accounts")[token.accountId],
  interactions: { policy, url: (_, interaction) => `${mount}/interaction/${interaction.uid}` },
  // The gateway is a first-party client: no one is asked for consent.
  loadExistingGrant: async ({ oidc }) => {
    const known = oidc.session.grantIdFor(oidc.client.clientId);
    const found = known && (await oidc.provider.Grant.find(known));
    if (found) return found;
    const grant = new oidc.provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope("openid profile email");
    if (oidc.params.resource) grant.addResourceScope(oidc.params.resource, "profile");
    await grant.save();
    return grant;
  },
  // By default it does not call private addresses, which are all that there is here.
  fetch: (url, { dispatcher, ...options }) => fetch(url, options),
  renderError: (ctx, out) => void (ctx.body = out),
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    // A token that is asked for with a resource is a JWT for that audience.
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "profile", accessTokenFormat: "jwt" }) },
    backchannelLogout: { enabled: true },
    rpInitiatedLogout: {
      logoutSource: (ctx, form) => void (ctx.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">Sign out</button>`),
      postLogoutSuccessSource: (ctx) => void (ctx.body = "Signed out at the provider"),
    },
  },
});
provider.proxy = true;
for (const event of ["server_error", "grant.error", "backchannel.error"]) provider.on(event, (_, error) => console.error(event, error));
const handle = provider.callback();

createServer(async (request, response) => {
  request.originalUrl = request.url;
  request.url = request.url.slice(mount.length);
  if (!request.url.startsWith("/interaction/")) return handle(request, response);
  if (request.method === "POST") {
    const form = new URLSearchParams(await text(request));
    const acr = form.get("code") === secondFactor ? "mfa" : "pwd";
    return provider.interactionFinished(request, response, { login: { accountId: form.get("login"), acr } });
  }
  // As at most providers, acr_values is a wish: someone who gives no code is signed in all the same.
  const { params } = await provider.interactionDetails(request, response).catch(() => ({}));
  const code = params?.acr_values?.split(" ").includes("mfa") ? `<label>Second factor <input name="code"></label>` : "";
  response.setHeader("Content-Type", "text/html");
  response.end(`<!doctype html><title>Provider</title><form method="post"><input name="login">${code}<button>Sign in</button></form>`);
}).listen(port, host);
