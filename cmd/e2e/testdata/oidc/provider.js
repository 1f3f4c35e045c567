// Runs oidc-provider on loopback, with a new signing key. Arguments: its port, and the origin of dagc.
// A login or client id of the form NAME+GROUP+GROUP is a user in those groups. Any password is accepted.
const { generateKeyPairSync, randomUUID } = require("node:crypto");
const { default: Provider } = require("oidc-provider");

const [port, dagcOrigin] = process.argv.slice(2);
const parseGroups = (login) => login.split("+").slice(1);
const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });

const serviceClients = ["robot+sellers", "robot+platform", "robot+visitors"].map((id) => ({
  client_id: id,
  client_secret: "robot-secret",
  grant_types: ["client_credentials"],
  response_types: [],
  token_endpoint_auth_method: "client_secret_post",
}));

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID(), alg: "ES256" }] },
  clientDefaults: { id_token_signed_response_alg: "ES256" },
  clients: [
    { client_id: "dagc", client_secret: "client-secret", redirect_uris: [`${dagcOrigin}/login/oidc/callback`] },
    ...serviceClients,
  ],
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { groups: ["groups"], email: ["email", "email_verified"] },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({ sub: login, groups: parseGroups(login), email: login.split("+")[0], email_verified: true }),
  }),
  extraTokenClaims: (_, token) => ({ groups: parseGroups(token.clientId) }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (_, audience) => ({ scope: "", audience, accessTokenFormat: "jwt", jwt: { sign: { alg: "ES256" } } }),
    },
  },
});

// The provider's login page would otherwise load a font from another host.
provider.use(async (ctx, next) => {
  await next();
  ctx.set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'");
});

provider.listen(port, "127.0.0.1", () => console.log("provider is ready"));
