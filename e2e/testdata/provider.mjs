// A company's identity provider, made of the oidc-provider library in the node_modules folder that is given.
// It prints its URL. POST /people sets someone's entry, and the cookie "person" stands for a login form.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const { default: Provider } = await import(`${process.argv[2]}/oidc-provider/lib/index.js`);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const people = new Map();

const provider = new Provider(issuer, {
  clients: [
    { client_id: "slipway", client_secret: "the client's secret", grant_types: ["authorization_code", "refresh_token"] },
    { client_id: "editor", token_endpoint_auth_method: "none" },
  ].map((client) => ({ ...client, application_type: "native", redirect_uris: ["http://127.0.0.1/callback"] })),
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["a key for cookies"] },
  scopes: ["openid", "offline_access", "mcp"],
  claims: { profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  rotateRefreshToken: true,
  findAccount(_, sub) {
    const { name, groups, disabled } = people.get(sub);
    return disabled ? undefined : { accountId: sub, claims: () => ({ sub, preferred_username: name, groups }) };
  },
  extraTokenClaims(_, token) {
    const { name, groups } = people.get(token.accountId);
    return { preferred_username: name, groups };
  },
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ scope: "mcp other", accessTokenFormat: "jwt" }),
    },
  },
});

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = request.headers.cookie.match(/person=([\w-]+)/)[1];
  if (people.get(accountId).disabled) {
    return provider.interactionFinished(request, response, { error: "access_denied", error_description: "the account is disabled" });
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, params.scope);
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  if (request.url.startsWith("/interaction/")) return signIn(request, response);
  if (request.url !== "/people") return serve(request, response);
  const person = await json(request);
  people.set(person.sub, person);
  response.end();
});
console.log(issuer);
