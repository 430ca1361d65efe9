import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileTimeNow } from "../../../src/tasks/autofix/rollback/disk.ts";
import { newUser } from "../../support/sandbox.ts";

test("a file that is written at once is not older than the time that was given", async () => {
  const { cwd } = newUser();
  for (let n = 0; n < 20; n++) {
    const now = await fileTimeNow();
    writeFileSync(join(cwd, `${n}`), "");
    expect(statSync(join(cwd, `${n}`)).mtimeMs).toBeGreaterThanOrEqual(now);
  }
});
