import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing, newUser } from "../support/sandbox.ts";
import { signInLinkOf } from "../support/studio.ts";

async function ownerOfCertificate() {
  const owner = newUser();
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -keyout key.pem -out cert.pem -subj /CN=studio -addext subjectAltName=IP:127.0.0.1`;
  expect((await owner.run("openssl", request.split(" "))).exitCode).toBe(0);
  const start = (...words: string[]) =>
    owner.koksmat(["studio", "--port", "0", "--tls-cert", "cert.pem", "--tls-key", "key.pem", ...words]);
  return { ...owner, start, certFile: join(owner.cwd, "cert.pem") };
}

describe.skipIf(missing("openssl"))("a studio with a self-signed certificate", () => {
  test("is trusted by its own agent and terminals, and by a teammate who has named the certificate once", async () => {
    const owner = await ownerOfCertificate();
    const studio = owner.start("--agent");
    const { origin } = new URL(await signInLinkOf(studio));
    const hello = ["exec", "local", "--wait", "30s", "--", "echo", "hi"];
    expect(await owner.koksmat(hello)).toMatchObject({ exitCode: 0, stdout: "hi\n" });

    const link = (await owner.koksmat(["studio", "invite", "--role", "operator", "--name", "lead"])).stdout.trim();
    const mate = newUser();
    expect((await mate.koksmat(["login", link])).stderr).toContain("--ca-file");
    expect((await mate.koksmat(["login", link, "--ca-file", owner.certFile])).exitCode).toBe(0);
    expect(await mate.koksmat(hello)).toMatchObject({ exitCode: 0, stdout: "hi\n" });
    expect(await mate.koksmat(["logout"])).toMatchObject({ exitCode: 0, stderr: "" });
    const afterwards = await mate.koksmat(["auto", "list", origin], { env: { KOKSMAT_TOKEN: "token" } });
    expect(afterwards.stderr).toContain("--ca-file");

    const plain = origin.replace("https:", "http:");
    const doctor = await mate.koksmat(["auto", "doctor", plain]);
    expect(doctor.stdout).toMatch(/tls +Plain http.*\nfailed +studio .*start the URL with https:/);
    const client = {
      KOKSMAT_TOKEN_URL: `${plain}/api/v1/token`,
      KOKSMAT_CLIENT_ID: "a",
      KOKSMAT_CLIENT_SECRET: "secret",
    };
    const tries = await Promise.all([
      mate.koksmat(["auto", "list", plain], { env: { KOKSMAT_TOKEN: "token" } }),
      mate.koksmat(["auto", "list", plain], { env: client }),
      mate.koksmat(["login", link.replace("https:", "http:")]),
    ]);
    for (const { stderr } of tries) expect(stderr).toContain("start the URL with https://");
    studio.kill("SIGTERM");
    expect((await studio).exitCode).toBe(0);
  });

  test("refuses a public URL with http, and says when it does not listen where that URL leads", async () => {
    const owner = await ownerOfCertificate();
    const plain = await owner.start("--public-url", "http://127.0.0.1:4780");
    expect([plain.exitCode, plain.stderr]).toEqual([2, expect.stringContaining("start --public-url with https://")]);

    const studio = owner.start("--public-url", "https://studio.example");
    await signInLinkOf(studio);
    studio.kill("SIGTERM");
    expect((await studio).stdout).toContain("Unless something passes studio.example on to there, add --host 0.0.0.0.");
  });
});
