import { gzipSync } from "node:zlib";
import { execaSync } from "execa";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MASK } from "../../../src/protocol/mask.ts";
import { Secrets } from "../../../src/system/secrets/secrets.ts";
import { writeTree } from "../../support/action-context.ts";
import { missing, tempDir } from "../../support/sandbox.ts";

const SECRET = "s3cr3t-Value_42";

function secretsOf(...values: string[]) {
  const secrets = new Secrets();
  for (const value of values) secrets.add(value);
  return secrets;
}

/** Pushes `data` cut after each of `sizes` in turn, and spoils each chunk afterwards, as a reused buffer would. */
function masked(secrets: Secrets, data: string | Buffer, sizes = [Number.POSITIVE_INFINITY]) {
  const bytes = Buffer.from(data);
  const masker = secrets.stream();
  const pieces = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const chunk = new Uint8Array(bytes.subarray(at, at + sizes[turn % sizes.length]!));
    pieces.push(Buffer.from(masker.push(chunk)));
    at += chunk.fill(0).length;
  }
  const text = Buffer.concat([...pieces, masker.end()]).toString();
  return { text, count: masker.count, inBinary: masker.inBinary };
}

function pusher(secrets: Secrets) {
  const masker = secrets.stream();
  return (text: string) => Buffer.from(masker.push(Buffer.from(text))).toString();
}

const wrap = (text: string, columns: number, end: string) => text.replace(new RegExp(`.{${columns}}`, "g"), `$&${end}`);
const chunkSizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1, maxLength: 6 });

describe("a stream", () => {
  test("holds back only what could be the start of a secret", () => {
    const push = pusher(secretsOf(SECRET));
    for (const live of ["Password: ", "1%\r", "2%\r", "a line that ends in s\n"]) expect(push(live)).toBe(live);
    expect(push("token=s3cr3t-")).toBe("token=");
    expect(push("Value_42")).toBe(MASK);
    expect(push(" s3cr")).toBe(" ");
    expect(push("ap!")).toBe("s3crap!");
  });

  test("gives back at its end a start that led nowhere", () => {
    expect(masked(secretsOf(SECRET), "a s3cr3")).toEqual({ text: "a s3cr3", count: 0, inBinary: false });
  });

  test("passes ordinary output on without a copy", () => {
    const chunk = Buffer.alloc(65_536, "1234567\n");
    const passed = secretsOf(SECRET).stream().push(chunk);
    expect([passed.buffer === chunk.buffer, passed.length]).toEqual([true, chunk.length]);
  });

  test("does not join ordinary lines into a secret", () => {
    expect(masked(secretsOf("121314"), "11\n12\n13\n14\n").count).toBe(0);
  });

  test("learns of a secret while open, also in the middle of another", () => {
    const secrets = secretsOf(SECRET);
    const push = pusher(secrets);
    expect(push("s3cr3t")).toBe("");
    secrets.add("another-one");
    expect(push("-Value_42 another-one.")).toBe(`${MASK} ${MASK}.`);
  });

  test("leaves no part of overlapping secrets, and counts neighbours apart", () => {
    const secrets = secretsOf("abcdefgh", "efghijkl", "bcdefg");
    expect(masked(secrets, "<abcdefghijkl>", [1])).toMatchObject({ text: `<${MASK}>`, count: 1 });
    expect(masked(secrets, "abcdefghabcdefgh")).toMatchObject({ text: MASK + MASK, count: 2 });
  });

  test("gets through endless repetition, without holding it", () => {
    const flood = Buffer.alloc(2 << 20, "a");
    expect(masked(secretsOf("aaaaaaaa"), flood, [4096]).text).toBe(MASK);
    const masker = secretsOf(`${"a".repeat(2000)}b`).stream();
    expect(masker.push(flood).length).toBe(flood.length - 2000);
  });

  test("agrees with a plain search, wherever it is cut", () => {
    const word = (minLength: number, maxLength: number) =>
      fc.string({ unit: fc.constantFrom("!", "?"), minLength, maxLength, size: "max" });
    fc.assert(
      fc.property(
        fc.array(word(6, 14), { minLength: 1, maxLength: 4 }),
        fc.array(fc.oneof(fc.nat(3), word(0, 9), fc.constant(" and so on "))),
        chunkSizes,
        (values, parts, sizes) => {
          const text = parts.map((part) => (typeof part === "number" ? (values[part] ?? "") : part)).join("");
          let [expected, covered] = ["", 0];
          for (let at = 0; at < text.length; at++) {
            const length = Math.max(0, ...values.filter((it) => text.startsWith(it, at)).map((it) => it.length));
            if (at >= covered) expected += length > 0 ? MASK : text[at];
            covered = Math.max(covered, at + length);
          }
          expect(masked(secretsOf(...values), text, sizes).text).toBe(expected);
        },
      ),
      { seed: 1, numRuns: 1500 },
    );
  });
});

describe("an encoded secret", () => {
  test("is masked in base64 at any offset, wrapped or not, wherever it is cut", () => {
    const value = fc.string({ unit: "grapheme", minLength: 6, maxLength: 80, size: "max" });
    const filler = fc.uint8Array({ maxLength: 130, size: "max" });
    fc.assert(
      fc.property(
        value.filter((it) => it === it.trim()),
        fc.tuple(filler, filler),
        fc.constantFrom("base64", "base64url"),
        fc.tuple(fc.constantFrom(60, 64, 76), fc.constantFrom("", "\n", "\r\n")),
        chunkSizes,
        (secret, [before, after], alphabet, [columns, end], sizes) => {
          const encoded = Buffer.concat([before, Buffer.from(secret), after]).toString(alphabet);
          const secrets = secretsOf(secret);
          const whole = masked(secrets, wrap(encoded, columns, end));
          expect(masked(secrets, wrap(encoded, columns, end), sizes)).toEqual(whole);
          const visible = whole.text.replace(/\s/g, "").split(MASK);
          expect(visible[0]!.length).toBeLessThanOrEqual(Math.ceil((before.length * 4) / 3));
          expect(visible.join("").length).toBeLessThanOrEqual(((before.length + after.length) * 4) / 3 + 4);
        },
      ),
      { seed: 2, numRuns: 600 },
    );
  });

  test.each([6, 7, 9, 11, 40])("of %i characters is found with a wrap at each of its places", (length) => {
    const secret = "Zq8-kP2/xW9+mN4?vB7>cL1~dF6_hJ3.tR5=yU0!".slice(0, length);
    const secrets = secretsOf(secret);
    for (let offset = 0; offset < 240; offset++) {
      const encoded = btoa(`${".".repeat(offset % 60)}${secret}${".".repeat(60)}`);
      const text = " ".repeat(offset % 7) + wrap(encoded, 76, offset < 120 ? "\n" : "\r\n");
      expect(masked(secrets, text).count, `offset ${offset}`).toBe(1);
    }
  });

  test("leaves nothing of its own base64", () => {
    expect(secretsOf("hunter22").maskText(`${btoa("hunter22")}\n`)).toBe(`${MASK}\n`);
  });

  const awkward = `p@ss w/rd+&<é>"\\'(~*)!`;
  test.each([
    ["encodeURIComponent", encodeURIComponent(awkward)],
    ["encodeURI", encodeURI(awkward)],
    ["a form", new URLSearchParams({ a: awkward }).toString().slice(2)],
    ["Python's quote", "p%40ss%20w/rd%2B%26%3C%C3%A9%3E%22%5C%27%28~%2A%29%21"],
    ["Python's quote_plus", "p%40ss+w%2Frd%2B%26%3C%C3%A9%3E%22%5C%27%28~%2A%29%21"],
    ["lower-case hex", "p%40ss%20w%2frd%2b%26%3c%c3%a9%3e%22%5c%27%28~%2a%29%21"],
    ["JSON.stringify", JSON.stringify(awkward).slice(1, -1)],
    ["JSON in JSON", JSON.stringify(JSON.stringify(awkward).slice(1, -1)).slice(1, -1)],
    ["ASCII-only JSON", "p@ss w/rd+&<\\u00e9>\\\"\\\\'(~*)!"],
    ["JSON with escaped slashes", "p@ss w\\/rd+&<\\u00e9>\\\"\\\\'(~*)!"],
    ["JSON that is safe in HTML", "p@ss w/rd+\\u0026\\u003cé\\u003e\\\"\\\\'(~*)!"],
    ["JSON with upper-case hex", "p@ss w/rd\\u002B\\u0026\\u003C\\u00E9\\u003E\\u0022\\\\\\u0027(~*)!"],
  ])("is masked after %s", (_, escaped) => {
    expect(masked(secretsOf(awkward), `[${escaped}]`, [3]).text).toBe(`[${MASK}]`);
  });
});

describe("a value of several lines", () => {
  const lines = ["MIIEvQIBADANBgkqhkiG9w0BAQEFAASC".repeat(2), "BKcwggSjAgEAAoIBAQC7".repeat(3), "kd93jfA=="];
  const pem = ["-----BEGIN PRIVATE KEY-----", ...lines, "-----END PRIVATE KEY-----"].join("\n");

  test.each([
    ["\n", "\n"],
    ["\n", "\r\n"],
    ["\r\n", "\n"],
  ])("saved with %j and printed with %j is one secret", (saved, printed) => {
    const secrets = secretsOf(`${pem}\n`.replaceAll("\n", saved));
    expect(masked(secrets, `${pem}\n`.replaceAll("\n", printed), [7]).text).toBe(MASK + printed);
  });

  test("is masked line by line behind a prefix, and as JSON", () => {
    const secrets = secretsOf(pem);
    expect(secrets.maskText(lines.map((line) => `web | ${line}\n`).join(""))).toBe(`web | ${MASK}\n`.repeat(3));
    expect(secrets.maskText(JSON.stringify(pem))).toBe(`"${MASK}"`);
  });

  test("does not make secrets of its trivial lines", () => {
    const secrets = secretsOf(pem, '{\n        "auths": {\n  "key": "abcdef"\n        }\n}', "ab\ncd\nef");
    const ordinary = '{\n        "auths": {\n        }\n} ab cd -----BEGIN PRIVATE KEY-----\n';
    expect(secrets.maskText(ordinary)).toBe(ordinary);
    expect(secrets.maskText("ab\r\ncd\r\nef")).toBe(MASK);
  });
});

describe("inBinary", () => {
  test.skipIf(missing("tar"))("is true in a tar, although the secret's own chunk is text", () => {
    const cwd = tempDir();
    writeTree(cwd, { notes: `${"text ".repeat(500)}${SECRET}${" text".repeat(500)}` });
    const tar = Buffer.from(execaSync("tar", ["cf", "-", "notes"], { cwd, encoding: "buffer" }).stdout);
    expect(masked(secretsOf(SECRET), tar, [512])).toMatchObject({ count: 1, inBinary: true });
    expect(masked(secretsOf("something else"), tar)).toMatchObject({ count: 0, inBinary: false });
  });

  test("is true in gzip, and when the binary part comes later", () => {
    expect(masked(secretsOf(SECRET), gzipSync(SECRET, { level: 0 }), [10]).inBinary).toBe(true);
    expect(masked(secretsOf(SECRET), Buffer.from(`${SECRET} \xff.`, "latin1"), [1]).inBinary).toBe(true);
  });

  test.each([1, 2, 3, 5, 100])("is false for coloured UTF-8 in chunks of %i", (size) => {
    const output = `\x1b[32m✓ é 😀\x1b[0m\r\n\b\x07${SECRET} €`;
    expect(masked(secretsOf(SECRET), output, [size])).toMatchObject({ count: 1, inBinary: false });
  });
});

describe("the set of secrets", () => {
  test.each(["1", "{", "12345", "ééééé", "😀😀😀", "        ", " true \n"])("does not take %j", (value) => {
    expect(masked(secretsOf(value), `a${value}b`).count).toBe(0);
  });

  test("keeps the last few values of a kind", () => {
    const secrets = secretsOf(SECRET);
    for (let round = 0; round < 9; round++) secrets.rotate("token", `token-${round}`);
    expect(secrets.maskText(`token-4 token-5 token-8 ${SECRET}`)).toBe(`token-4 ${MASK} ${MASK} ${MASK}`);
  });

  test("takes a request's env for that action alone", () => {
    const secrets = new Secrets();
    const own = secrets.withEnv({ NPM_TOKEN: "only-here" });
    expect(own.maskText("only-here")).toBe(MASK);
    secrets.rotate("token", SECRET);
    expect(own.maskText(SECRET)).toBe(MASK);
    expect(secrets.maskText("only-here")).toBe("only-here");
    expect(secrets.withEnv({ NODE_ENV: "production" })).toBe(secrets);
    expect(() => secrets.withEnv({ NPM_TOKEN: "x".repeat(100_000) })).toThrow(/field env/);
  });

  test("masks the strings and keys of a JSON value", () => {
    expect(secretsOf(SECRET).maskJson({ a: [1, null, `x ${SECRET}`], [SECRET]: true })).toEqual({
      value: { a: [1, null, `x ${MASK}`], [MASK]: true },
      count: 2,
    });
  });
});
