import { isAscii } from "node:buffer";
import { readdirSync, readFileSync } from "node:fs";
import { Script } from "node:vm";
import { execa } from "execa";
import { expect, test } from "vitest";
import { KOKSMAT, newUser } from "../support/sandbox.ts";

test("V8 takes the cache of the quick commands that the build has made", async () => {
  const cache = readdirSync("dist").find((name) => name.endsWith(".cache"));
  expect(cache).toContain(`${process.version}-${process.platform}-${process.arch}`);
  const script = `new vm.Script(fs.readFileSync("dist/quick.js", "utf8"), { cachedData: fs.readFileSync("dist/${cache}") }).cachedDataRejected`;
  expect((await execa(process.execPath, ["-p", script])).stdout).toBe("false");
  const source = readFileSync("dist/quick.js", "utf8");
  expect([source.includes("lmdb"), isAscii(Buffer.from(source))]).toEqual([false, true]);
  // It holds the functions that an `exec` runs, too.
  expect(readFileSync(`dist/${cache}`).length).toBeGreaterThan(1.5 * new Script(source).createCachedData().length);
});

test.each(["exec", "ssh", "cp"])("%s works where V8 refuses that cache, as it does under other flags", async (name) => {
  const words = ["--no-lazy-feedback-allocation", KOKSMAT, name, "--help"];
  expect(await newUser().run(process.execPath, words)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining(`koksmat ${name}`),
  });
});
