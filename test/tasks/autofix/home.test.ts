import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { block, fence, MENDED, NODE_PROJECT, NODE_TEST, RIGHT, repairing } from "../../support/auto-fix.ts";

const MEND = "sed -i 's/a - b/a + b/' src/add.js";
const SETTINGS = [".bashrc", ".m2/settings.xml", "Library/Preferences/a.txt", "dotfiles/profile"];

describe.each([
  ["is the home folder", ""],
  ["holds the home folder", "me/"],
])("where the root %s", (_, home) => {
  async function project(folder: string, ...replies: string[]) {
    const own = Object.entries(NODE_PROJECT).map(([name, text]) => [join(home, folder, name), text]);
    const others = SETTINGS.map((name) => [home + name, "open sesame\n"]);
    const files = Object.fromEntries([...own, ...others, [`${home}notes/diary.txt`, "old\n"]]);
    const { fix, root, model, read } = await repairing({ files }, ...replies);
    symlinkSync("dotfiles/profile", join(root, home, ".profile"));
    vi.stubEnv("HOME", join(root, home));
    onTestFinished(() => void vi.unstubAllEnvs());
    const commands = [{ ...NODE_TEST, workingDir: join(home, folder) }];
    return {
      model,
      fix: (fields: object) => fix({ commands, ...fields }),
      read: (name: string) => read(home + name),
      has: (name: string) => existsSync(join(root, home, name)),
    };
  }

  test.each(["app", ".local/share/app"])(
    "the model mends %s, and can neither read nor patch the settings",
    async (folder) => {
      const { fix, model, read, has } = await project(
        folder,
        `${SETTINGS.map((name) => `READ ${home}${name}`).join("\n")}\nSEARCH open ses`,
        block(`${home}.bashrc`, "open", "shut"),
        fence(`../${folder === "app" ? "" : "../../"}.zshenv`, "echo hello"),
        RIGHT,
      );
      expect((await fix({ editTests: true })).result).toMatchObject({ outcome: "fixed", attempts: 3 });
      expect(model.prompts.join()).not.toContain("sesame");
      expect([read(".bashrc"), has(".zshenv")]).toEqual(["open sesame\n", false]);
    },
  );

  test("a fixer's rollback ends at its project", async () => {
    const { fix, read, has } = await project("app", RIGHT);
    const { result } = await fix({ fixers: ["echo new | tee ../.bashrc ../notes/diary.txt junk"] });
    expect(result.replaced.files).toEqual([`${home}app/junk`]);
    expect([read(".bashrc"), read("notes/diary.txt"), has("app/junk")]).toEqual(["new\n", "new\n", false]);
  });

  test("what is written to the settings meanwhile is no part of a fixer's patch", async () => {
    const { fix, read } = await project(".");
    const { result } = await fix({ fixers: ["echo 1 > .first; touch junk", `echo 2 > .bashrc; ${MEND}`] });
    expect(result).toMatchObject({ outcome: "fixed", tokens: 0, diff: expect.not.stringContaining("bashrc") });
    expect([read("src/add.js"), read(".first"), read(".bashrc")]).toEqual([MENDED, "1\n", "2\n"]);
  });
});
