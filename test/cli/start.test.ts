import { readFileSync } from "node:fs";
import { execa } from "execa";
import { expect, test } from "vitest";
import { KOKSMAT, newUser } from "../support/sandbox.ts";

test("V8 takes the cache of the quick commands that the build has made", async () => {
  const script = `new vm.Script(fs.readFileSync("dist/quick.js", "utf8"), { cachedData: fs.readFileSync("dist/quick.cache") }).cachedDataRejected`;
  expect((await execa(process.execPath, ["-p", script])).stdout).toBe("false");
  expect(readFileSync("dist/quick.js", "utf8")).not.toContain("lmdb");
});

test.each(["exec", "ssh", "cp"])(
  "%s works where V8 refuses that cache, as another version of it does",
  async (name) => {
    const words = ["--no-lazy-feedback-allocation", KOKSMAT, name, "--help"];
    expect(await newUser().run(process.execPath, words)).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining(`koksmat ${name}`),
    });
  },
);
