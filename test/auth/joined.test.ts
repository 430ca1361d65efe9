import { join } from "node:path";
import { MockAgent } from "undici";
import { expect, test } from "vitest";
import { Joined } from "../../src/auth/joined.ts";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { tempDir } from "../support/sandbox.ts";

const studio = new URL("http://127.0.0.1:1");
const signal = new AbortController().signal;

function mockStudio() {
  const dispatcher = new MockAgent();
  dispatcher.disableNetConnect();
  const on = (path: string, body?: (text: string) => boolean) =>
    dispatcher.get(studio.origin).intercept({ method: "POST", path, body });
  return { dispatcher, on };
}

test("a credential of format 1 still signs in", async () => {
  const { dispatcher, on } = mockStudio();
  const isSample = (form: string) => form.includes("client_id=0123456789abcdef&client_secret=sample-client-secret");
  on(apiRoutes.token, isSample).reply(200, { access_token: "granted" });
  const joined = new Joined({ studio, session: "a", file: "test/samples/joined-1.json", dispatcher });
  expect((await joined.fetch(signal)).value).toBe("granted");
});

test("after a lost answer, the next start asks with the same secret", async () => {
  const { dispatcher, on } = mockStudio();
  const secrets = new Set();
  const note = (body: string) => Boolean(secrets.add(JSON.parse(body).secret));
  on(apiRoutes.join, note).reply(502, "").times(2);
  const joining = { studio, session: "a", file: join(tempDir(), "joined/a.json"), joinToken: "t", dispatcher };
  for (const _ of [1, 2]) await expect(new Joined(joining).fetch(signal)).rejects.toMatchObject({ status: 502 });
  expect([...secrets]).toEqual([expect.stringMatching(/^.{43}$/)]);
  await expect(new Joined({ ...joining, joinToken: undefined }).fetch(signal)).rejects.toThrow('"a" has not joined');
});
