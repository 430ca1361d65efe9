import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packFrame } from "../../src/protocol/channel/frames.ts";
import { apiRoutes, classicRoutes, liveRoutes } from "../../src/protocol/routes.ts";
import { APP, DOMAIN, entra, OTHER_TENANT, TENANT } from "../support/entra.ts";
import { newUser } from "../support/sandbox.ts";
import { printedBy } from "../support/servers.ts";
import { startStudio } from "../support/studio.ts";

/** The words of the manual's command that starts so, for this stand-in. */
function documented(start: string, url: string) {
  const lines = readFileSync("docs/issuer.md", "utf8").replaceAll("\\\n", " ").split("\n");
  const line = lines.find((it) => it.includes(`koksmat ${start}`) && it.includes("<tenant>"))!;
  const filled = line
    .replaceAll("https://login.microsoftonline.com/<tenant>", `${url}/${DOMAIN}`)
    .replaceAll("<app>", APP);
  return filled.split(`koksmat ${start}`)[1]!.trim().replaceAll("'", "").split(/ +/);
}

async function setUp(argsFor = (url: string) => documented("studio", url)) {
  const issuer = await entra();
  const studio = await startStudio({ args: argsFor(issuer.url) });
  const me = async (token: string | Promise<string>) => {
    const { status, json } = await studio.api("GET", apiRoutes.me, { token: await token });
    return status === 200 ? json : `${status} ${json.error}`;
  };
  const inManual = (start: string) =>
    documented(start, issuer.url).map((it) => (it === "https://studio.example.com" ? studio.url : it));
  return { issuer, studio, me, inManual, log: printedBy(studio.child.stderr) };
}

const plain = (tenant: string, audience: string) => (url: string) =>
  `--oidc-issuer ${url}/${tenant} --oidc-audience ${audience} --oidc-role Studio.Admin=operator --oidc-role Studio.Machine=agent`.split(
    " ",
  );

test.each([
  [`${DOMAIN}/v2.0`, APP],
  [`${TENANT}/v2.0`, `api://${APP}`],
  [TENANT, APP],
])(
  "%s takes both versions of token from its own tenant alone, and logs each refusal once",
  async (tenant, audience) => {
    const { issuer, me, log } = await setUp(plain(tenant, audience));
    for (const version of ["1.0", "2.0"]) {
      for (const resource of [APP, `api://${APP}`]) {
        expect(await me(issuer.token({}, { version, resource }))).toEqual({
          name: "ops@contoso.test",
          role: "operator",
        });
      }
      expect(await me(issuer.token({}, { version, tenant: OTHER_TENANT }))).toMatch(
        /^401 The token's issuer is .*bbbbcccc/,
      );
    }
    const refused: [object, RegExp][] = [
      [{ iss: `https://elsewhere.test/${TENANT}/` }, /^401 The token's issuer is .*elsewhere/],
      [{ aud: "https://management.core.windows.net/" }, /^401 The token's audience is .*management.*--scope/],
      [{ roles: undefined }, /^403 No value of the token's claim/],
      [{ roles: undefined, _claim_names: { roles: "src1" } }, /^403 .* too long/],
    ];
    const tokens = await Promise.all(refused.map(([claims]) => issuer.token(claims)));
    for (const [index, token] of [...tokens, ...tokens].entries())
      expect(await me(token)).toMatch(refused[index % 4]![1]);
    expect(await me(`${await issuer.token()}AAAA`)).toMatch(/^401/);
    await expect.poll(log).toContain("not one for this studio");
    for (const words of [OTHER_TENANT, "No value", "too long"]) expect(log()).toContain(words);
    expect(log().match(/management/g)).toHaveLength(1);
    for (const token of tokens) expect(log()).not.toContain(token.split(".")[2]);
  },
);

test("an issuer that stands for every tenant lets nobody in", async () => {
  const { issuer, me, log } = await setUp(plain("common/v2.0", APP));
  expect(await me(issuer.token())).toMatch(/^503 .*every tenant/);
  await expect.poll(log).toContain("every tenant");
});

test("the manual's agent takes its name, keeps it, and can be revoked", async () => {
  const { issuer, studio, me, inManual } = await setUp();
  const words = inManual("auto run").map((it) => it.replace("<machine-app>", "first"));
  const env = { KOKSMAT_CLIENT_SECRET: "a-client-secret" };
  const doctor = await newUser({ ...env, KOKSMAT_SESSION: words[0]! }).koksmat([
    "auto",
    "doctor",
    "--json",
    ...words.slice(1),
  ]);
  const verdicts = Object.fromEntries(JSON.parse(doctor.stdout).map((it: any) => [it.check, it.status]));
  expect(verdicts, doctor.stdout).toMatchObject({ token: "ok", socket: "ok", poll: "ok" });
  expect(await studio.session("build-1")).toBeUndefined();
  const agent = newUser(env).koksmat(["auto", "run", ...words]);
  await expect.poll(async () => (await studio.session("build-1"))?.state).toBe("online");
  expect((await studio.user.koksmat(["exec", "build-1", "--", "echo", "hello"])).stdout).toBe("hello\n");

  const machine = (sub: string) => issuer.token({ sub, roles: ["Studio.Machine"], upn: undefined });
  const reply = async (token: string, session: string) => {
    const { status, json } = await studio.api("POST", `/api/agent/${session}/replies`, { token, body: "" });
    return status === 200 ? 200 : `${status} ${json.error}`;
  };
  const second = await machine("second");
  await studio.enroll("build-own");
  expect(await reply(second, "build-1")).toMatch(/^403 .*exists/);
  expect(await reply(second, "build-own")).toMatch(/^403 .*exists/);
  expect(await reply(second, "web-1")).toMatch(/^403 .*named build-\*/);
  const asClassic = { token: second, body: { session_id: "build-1", id: "x", type: "done" } };
  expect((await studio.api("POST", classicRoutes.reply, asClassic)).status).toBe(403);
  expect(await reply(second, "build-2")).toBe(200);
  expect(await reply(second, "build-3")).toMatch(/^403 .*"build-2" alone/);
  agent.kill();
  await studio.restart();
  expect(await me(machine("second"))).toEqual({ name: "build-2", role: "agent", session: "build-2" });

  const { credentials } = (await studio.api("GET", apiRoutes.credentials)).json;
  await studio.api("DELETE", apiRoutes.credential(credentials.find((it: any) => it.session === "build-2").id));
  expect(await reply(second, "build-2")).toMatch(/^403 .*revoked/);
  expect(await reply(second, "build-3")).toMatch(/^403 .*"build-2"/);
  expect((await studio.user.koksmat(["machines", "forget", "build-2"])).exitCode).toBe(0);
  expect(await reply(second, "build-3")).toBe(200);
});

test("an agent whose subject is spelled like another machine gets nothing of that machine's", async () => {
  const { issuer, studio, me } = await setUp();
  const machine = (sub: string) => issuer.token({ sub, roles: ["Studio.Machine"], upn: undefined });
  const run = { session: "web-1", id: "login" };
  await studio.enroll("web-1");
  await studio.submit("web-1", { id: run.id, action: "execute", command: "true" });
  const [own, stranger] = [await studio.token("agent", "web-1"), await machine("web-1")];

  const collect = () => studio.api("POST", liveRoutes.poll, { body: { mailbox: "m".repeat(16), runs: [run] } });
  await collect();
  const say = (token: string, words: string) =>
    studio.api("POST", liveRoutes.frames, { token, body: Buffer.from(packFrame(run, Buffer.from(words))) });
  await say(stranger, "forged");
  await say(own, "true");
  expect(`${(await collect()).bytes}`).toSatisfy((it) => it.endsWith("true") && !it.includes("forged"));

  await studio.api("GET", classicRoutes.poll("web-1"), { token: own });
  await studio.api("POST", classicRoutes.reply, { token: stranger, body: { reply_to: run.id, type: "done" } });
  expect((await studio.record("web-1", run.id)).final).toBeUndefined();
  expect((await studio.api("GET", classicRoutes.sessions, { token: stranger })).json).toEqual([]);

  await studio.api("POST", "/api/agent/build-1/replies", { token: await machine("first"), body: "" });
  expect(await me(machine("build-1"))).toEqual({ name: "build-1", role: "agent", machines: "build-*" });
  await studio.enroll("build-1");
  expect(await me(machine("build-1"))).not.toHaveProperty("session");
});

test("requests that come at once give one identity one name and one credential", async () => {
  const { issuer, studio } = await setUp();
  const token = await issuer.token({ sub: "shared", roles: ["Studio.Machine"] });
  await Promise.all(
    [1, 1, 2, 3, 3].map((n) => studio.api("POST", `/api/agent/build-${n}/replies`, { token, body: "" })),
  );
  const { credentials } = (await studio.api("GET", apiRoutes.credentials)).json;
  expect(credentials.filter((it: any) => it.role === "agent")).toHaveLength(1);
});

test("with no names in its role, an agent takes any free one, and one that went by its subject still does", async () => {
  const { issuer, studio, me } = await setUp(plain(`${TENANT}/v2.0`, APP));
  const [fresh, earlier] = ["fresh", "earlier"].map((sub) => issuer.token({ sub, roles: ["Studio.Machine"] }));
  await studio.enroll("earlier");
  expect(await me(earlier!)).toMatchObject({ session: "earlier" });
  await studio.api("POST", "/api/agent/laptop/replies", { token: await fresh, body: "" });
  expect(await me(fresh!)).toMatchObject({ session: "laptop" });
});

test("where the device flow is blocked, a browser signs in, and the sign-in lasts past a refresh", async () => {
  const { issuer, studio, inManual } = await setUp();
  // So short that every command refreshes.
  issuer.state.expiresIn = 50;
  const user = newUser({ STUDIO_URL: studio.url });
  const words = ["login", ...inManual("login")];
  const blocked = await user.koksmat(words.filter((it) => it !== "--browser"));
  expect(blocked).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/AADSTS53003.*add --browser/) });

  const login = user.koksmat(words);
  const said = printedBy(login.stderr);
  await expect.poll(said).toMatch(/authorize\S+\n/);
  const address = new URL(/http\S+authorize\S+/.exec(said())![0]);
  const back = address.searchParams.get("redirect_uri")!;
  expect(back).toMatch(/^http:\/\/localhost:\d+\/callback$/);
  for (const stray of [`${back}?code=x&state=other`, back, `${back}/..`]) expect((await fetch(stray)).status).toBe(404);
  expect(await (await fetch(address)).text()).toContain("You are signed in");
  expect(await login).toMatchObject({ exitCode: 0, stdout: `Signed in to ${studio.url}.\n` });
  const refreshes = () =>
    issuer.seen.filter(({ form }) => form.grant_type === "refresh_token").map((it) => it.form.scope);
  expect(await user.koksmat(["machines", "--json"])).toMatchObject({ exitCode: 0, stderr: "" });
  expect(refreshes()).toEqual([`${APP}/.default offline_access`]);

  // As the first release stored it.
  const folder = join(user.home, ".config/koksmat/studios");
  const file = join(folder, readdirSync(folder)[0]!);
  const stored = JSON.parse(readFileSync(file, "utf8"));
  writeFileSync(
    file,
    JSON.stringify({ ...stored, signIn: { ...stored.signIn, askedScope: undefined, flow: undefined } }),
  );
  expect(await user.koksmat(["machines", "--json"])).toMatchObject({ exitCode: 0, stderr: "" });
  expect([stored.version, refreshes().at(-1)]).toEqual([1, `${APP}/.default`]);
});

test("the console's sign-in needs no scope to be set, asks for no consent, and sends the scope at a refresh", async () => {
  const { issuer, studio } = await setUp();
  issuer.state.expiresIn = 6;
  const { url, verifier } = (await studio.api("POST", apiRoutes.issuerAttempts, { token: null })).json;
  const back = new URL((await fetch(url, { redirect: "manual" })).headers.get("location")!);
  const finish = () =>
    studio.api("POST", apiRoutes.issuerSignIn, {
      token: null,
      body: { code: back.searchParams.get("code"), verifier },
    });
  const { json, headers } = await finish();
  expect(json).toEqual({ name: "ops@contoso.test", role: "operator" });
  expect((await finish()).json.error).toContain("AADSTS501481");
  issuer.state.expiresIn = 3600;

  const cookie = `${headers["set-cookie"]}`.split(";")[0]!;
  const status = async (cookie: string) =>
    (await studio.api("GET", apiRoutes.me, { token: null, headers: { cookie } })).status;
  const refreshed = () => issuer.seen.find(({ form }) => form.grant_type === "refresh_token")?.form;
  await expect.poll(async () => (await status(cookie)) === 200 && refreshed()?.scope).toContain(`${APP}/.default`);
  expect([await status(cookie), await status(cookie.split("~")[0]!)]).toEqual([200, 401]);
  expect(readFileSync(join(studio.dataDir, "studio.mdb")).includes(refreshed()!.refresh_token!)).toBe(false);
});
