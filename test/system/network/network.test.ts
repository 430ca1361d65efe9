import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { secureUrl } from "../../../src/protocol/url.ts";
import { createDispatcher, createFetch } from "../../../src/system/network/dispatcher.ts";
import { proxyFor } from "../../../src/system/network/proxy.ts";
import { StudioHttp } from "../../../src/system/network/studio-http.ts";
import { privateCa } from "../../support/certificates.ts";
import { missing, newUser, tempDir } from "../../support/sandbox.ts";
import { echoStudio, jsonServer, tunnelProxy } from "../../support/servers.ts";

test.each([
  "https://a.test",
  "http://LOCALHOST:1",
  "http://127.9.9.9",
  "http://127.1",
  "http://[0::1]",
  "http://[::ffff:127.0.0.1]",
])("%s may get a credential", (text) => expect(secureUrl(text, "--url").href).toBe(new URL(text).href));

test.each([
  ["http://a.test", "plain http"],
  ["http://127.0.0.1.a.test", "plain http"],
  ["http://localhost.a.test", "plain http"],
  ["https://me:hidden@a.test", "user name or password"],
  ["localhost:3000", "not a web address"],
  ["hidden", "not a web address"],
])("%s may not", (text, reason) => {
  expect(() => secureUrl(text, "--url")).toThrow(reason);
  expect(() => secureUrl(text, "--url")).not.toThrow("hidden");
});

test.each([
  [".corp.test", "studio.corp.test", false],
  [".corp.test", "corp.test", false],
  ["a.test, CORP.test", "studio.corp.test", false],
  ["*.corp.test", "studio.corp.test", false],
  ["corp.test:443", "corp.test", false],
  ["a.test,*", "corp.test", false],
  ["192.0.2.0/24", "192.0.2.7", false],
  ["2001:db8::1", "[2001:db8::1]", false],
  ["", "127.0.0.2", false],
  [".corp.test", "othercorp.test", true],
  ["corp.test:8443", "corp.test", true],
  ["192.0.2.0/30", "192.0.2.7", true],
  ["2.7", "192.0.2.7", true],
])("NO_PROXY=%s, %s: proxied is %s", (NO_PROXY, host, proxied) => {
  const proxy = proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
  expect(proxy?.url.href).toBe(proxied ? "http://proxy.test:3128/" : undefined);
});

test.each(["ftp://proxy.test", "http://me:hidden%@proxy.test", "http://me:hid#den@proxy.test"])(
  "the proxy %s is refused",
  (HTTPS_PROXY) => {
    expect(() => proxyFor(new URL("https://a.test"), { HTTPS_PROXY })).toThrow(
      /^The value of HTTPS_PROXY is not a proxy's/,
    );
  },
);

test("no NO_PROXY is too strange to read", () => {
  const entry = fc.oneof(
    fc.string(),
    fc.tuple(fc.oneof(fc.ipV4(), fc.ipV6()), fc.nat(999)).map((it) => it.join("/")),
  );
  const property = fc.property(entry, fc.constantFrom("a.test", "192.0.2.7", "[2001:db8::1]"), (NO_PROXY, host) => {
    expect(() => proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: "proxy.test", NO_PROXY })).not.toThrow();
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("requests in a row share one connection, also beside a socket", async () => {
  const ports = new Set<unknown>();
  const server = createServer((request, response) => response.end(`${ports.add(request.socket.remotePort).size}`));
  server.on("upgrade", (_, socket) =>
    socket.end("HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n"),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const http = new StudioHttp(url, { token: async () => "token" } as any, await createDispatcher());
  const ask = () => http.request({ method: "GET", path: "/" });
  const closed = new Promise<void>((onClose) =>
    http.sockets.openSocket("token", { onFrame() {}, onBytes() {}, onClose }),
  );
  await Promise.all([ask(), closed]);
  for (let n = 0; n < 3; n++) await ask();
  expect(ports.size).toBe(1);
});

test("fetch hands a redirect back, even when told to follow it", async () => {
  const elsewhere = await jsonServer(() => [200]);
  const { url } = await jsonServer(() => [307, {}, { location: elsewhere.url }]);
  expect((await createFetch()(url, { headers: { "x-api-key": "key" }, redirect: "follow" })).status).toBe(307);
  expect(elsewhere.seen).toEqual([]);
});

function list(url: string, args: string[] = [], env = {}) {
  return newUser({ KOKSMAT_TOKEN: "token", ...env }).koksmat(["auto", "list", url, ...args]);
}

test("loopback is never proxied", async () => {
  const studio = await echoStudio();
  const proxy = await tunnelProxy(studio.port);
  expect((await list(studio.url, [], { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url })).stdout).toBe("token\n");
  expect(proxy.tunnels).toEqual([]);
});

describe.skipIf(missing("openssl"))("TLS", () => {
  test("a private CA is trusted only when it is named, and NODE_EXTRA_CA_CERTS holds beside it", async () => {
    const [ours, other] = [privateCa(tempDir()), privateCa(tempDir())];
    const studio = await echoStudio(ours.tls);
    expect((await list(studio.url, ["--ca-file", other.caFile])).exitCode).not.toBe(0);
    expect(studio.seen).toEqual([]);
    writeFileSync(ours.caFile, `\ufeff${readFileSync(ours.caFile, "utf8").replaceAll("\n", "\r\n")}`);
    expect((await list(studio.url, ["--ca-file", ours.caFile])).stdout).toBe("token\n");
    const both = await list(studio.url, ["--ca-file", other.caFile], { NODE_EXTRA_CA_CERTS: ours.caFile });
    expect(both.stdout).toBe("token\n");
  });

  test("a private CA and a client certificate work through a proxy that wants a password", async () => {
    const { tls, caFile, certFile, keyFile } = privateCa(tempDir());
    const studio = await echoStudio({ ...tls, requestCert: true });
    const proxy = await tunnelProxy(studio.port, "me:p@ss");
    const env = { HTTPS_PROXY: proxy.url.replace("//", "//me:p%40ss@"), KOKSMAT_CA_FILE: caFile };
    const identity = ["--client-cert", certFile, "--client-key", keyFile];
    expect((await list("https://studio.corp.test", [], env)).exitCode).not.toBe(0);
    expect((await list("https://other.corp.test", identity, env)).stderr).toContain("altnames");
    expect(studio.seen).toEqual([]);
    expect((await list("https://studio.corp.test", identity, env)).stdout).toBe("token\n");
    expect(proxy.tunnels.at(-1)).toBe("studio.corp.test:443");
    expect(studio.seen[0]?.headers["proxy-authorization"]).toBeUndefined();
  });

  test("fetch presents a certificate whose key is in the same file", async () => {
    const { tls, caFile } = privateCa(tempDir());
    const server = await jsonServer(() => [200, "in"], { ...tls, requestCert: true });
    const clientCert = join(tempDir(), "both.pem");
    writeFileSync(clientCert, `${tls.key}${tls.cert}`);
    expect(await (await createFetch({ caFile, clientCert })(server.url)).json()).toBe("in");
  });

  test("wrong files are named", async () => {
    const [{ certFile, keyFile }, other] = [privateCa(tempDir()), privateCa(tempDir())];
    const { url } = await echoStudio();
    await expect(createFetch({ caFile: keyFile })(url)).rejects.toThrow("holds no certificate");
    await expect(createFetch({ clientKey: keyFile })(url)).rejects.toThrow("add --client-cert");
    await expect(createFetch({ clientCert: certFile, clientKey: other.keyFile })(url)).rejects.toThrow("holds no key");
  });
});
