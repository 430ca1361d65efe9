import { execaSync } from "execa";
import { describe, expect, test } from "vitest";
import { MASK } from "../../../src/protocol/mask.ts";
import { Secrets } from "../../../src/system/secrets/secrets.ts";
import { missing } from "../../support/sandbox.ts";

/** Masks the text whole and in small chunks, which must agree. */
function mask(env: Record<string, string>, text: string, encoding: BufferEncoding = "utf8") {
  const secrets = new Secrets().withEnv(env);
  const bytes = Buffer.from(text, encoding);
  const results = [bytes.length, 1, 13].map((size) => {
    const masker = secrets.stream();
    const pieces = [];
    for (let at = 0; at < bytes.length; at += size) pieces.push(masker.push(bytes.subarray(at, at + size)));
    return Buffer.concat([...pieces, masker.end()]).toString(encoding);
  });
  expect(results).toEqual(results.map(() => results[0]));
  return results[0]!;
}

const POSIX = 'export -p; set; set -x; : "$DB_PASSWORD"';
describe.each([
  ["bash", `printf '%q\\n' "$DB_PASSWORD"; ${POSIX}`],
  ["zsh", `printf '%q\\n' "$DB_PASSWORD"; ${POSIX}`],
  ["dash", POSIX],
  ["fish", "set -x; set -S DB_PASSWORD; set fish_trace 1; true $DB_PASSWORD"],
  ["pwsh", "gci env:DB_*; $env:DB_PASSWORD | ConvertTo-Json; gi env:DB_PASSWORD | ConvertTo-Csv"],
])("%s", (shell, script) => {
  test.skipIf(missing(shell))("cannot quote a password out of its mask", () => {
    const middles = shell === "pwsh" ? [`'"$<é`] : ["$", "'", "''", "é\t", " !\"#$%&'()*,;<=>?[\\]^`{|}~"];
    for (const middle of middles) {
      for (const LC_ALL of shell === "pwsh" ? ["C.UTF-8"] : ["C", "C.UTF-8"]) {
        if (shell === "fish" && LC_ALL === "C") continue;
        const env = { DB_PASSWORD: `Xy7${middle}kq92Lmzz` };
        const { all } = execaSync(shell, ["-c", script], { env: { ...env, LC_ALL }, all: true });
        expect(all).toContain("kq92Lmzz");
        const leaks = mask(env, all)
          .split("\n")
          .filter((line) => line.includes("kq92Lmzz"));
        expect(leaks).toEqual([]);
      }
    }
  });
});

test.each([
  "Password=%;Server=db",
  "Server=db;Pwd='%';User Id=app",
  "host=db password=% sslmode=require",
  "-Xms1g -Ddb.password=% -Xmx1g",
  "app:%@tcp(db:3306)/app",
  '{"user":"app","password":"%"}',
])("the password in %s is masked, and the rest stays", (shape) => {
  const CONN = shape.replace("%", "Ff81kLmv02Px");
  expect(mask({ CONN }, `${CONN} Ff81kLmv02Px`)).toBe(`${shape} %`.replaceAll("%", MASK));
});

test("a plain word is masked only as that variable's value or as a password", () => {
  const env = { DATABASE_URL: "postgres://postgres:postgres@db/app", REQUIRE_AUTH: "enabled" };
  const dump = "ALTER TABLE t OWNER TO postgres;\nenabled boolean\nchown postgres:postgres /data\n";
  expect(mask(env, dump)).toBe(dump);
  expect(mask(env, `${env.DATABASE_URL} REQUIRE_AUTH="enabled" password: postgres`)).toBe(
    `postgres://postgres:${MASK}@db/app REQUIRE_AUTH="${MASK}" password: ${MASK}`,
  );
  expect(String(new Secrets().withEnv(env).stream().push(Buffer.from("Password: ")))).toBe("Password: ");
});

const API_KEY = "Zq8-kP2/xW9+mN4vB7cL1dF6_hJ3tR5yU0Zq9-kP3/xW1+mN5";

test("a secret is masked in hex, in UTF-16, and where a table cuts it short", () => {
  expect(mask({ API_KEY }, Buffer.from(API_KEY).toString("hex").replace(/.{60}/g, "$&\n"))).toBe(MASK);
  expect(mask({ API_KEY }, `a ${API_KEY} b`, "utf16le")).toBe(`a ${MASK} b`);
  expect(mask({ API_KEY }, `${API_KEY.slice(0, 20)}… ${API_KEY.slice(0, 45)}...`)).toBe(`${MASK}… ${MASK}...`);
});

test("a secret is masked in indented base64, wherever the line breaks", () => {
  for (const indent of ["\n ", "\r\n    ", `\n${" ".repeat(14)}`]) {
    for (let offset = 0; offset < 120; offset++) {
      const encoded = btoa(`${".".repeat(offset)}${API_KEY}${".".repeat(60)}`).replace(/.{76}/g, `$&${indent}`);
      expect(mask({ API_KEY }, `data: |${indent}${encoded}`), `offset ${offset}`).toContain(MASK);
    }
  }
});
