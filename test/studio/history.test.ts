import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { startStudio } from "../support/studio.ts";
import { fakeAgent } from "./fake-agent.ts";

const historyOf = async (studio, query = "") => (await studio.api("GET", apiRoutes.history + query)).json.actions;
const packed = (fields: object) => [JSON.stringify(fields)];

test("the summary is what runs, whatever else the request says", async () => {
  const studio = await startStudio();
  const rm = { action: "execute", command: "rm", args: ["x"] };
  const files = [{ file_name: "real", data: "" }];
  const cases = [
    [{ ...rm, task_description: "ls" }, "rm x"],
    [{ ...rm, action: "EXECUTE", commands: [{ command: ["ls"] }] }, "rm x"],
    [{ action: "execute", command: "sh", args: ["-c", "# a note\nrm x"] }, "sh -c '# a note␊rm x'"],
    [{ action: "read", command: "ls", goal: "ls", path: "real" }, "real"],
    [{ action: "write", path: "decoy", files: { files, root_folder: "in" }, root_folder: "decoy" }, "in/real"],
    [{ task_type: "write", args: packed({ action: "read", path: "decoy", files }) }, "real"],
    [{ goal: "real", args: packed({ commands: [{ command: ["ls"] }] }) }, "real"],
    [{ action: "runcode", command: "ls", args: packed({ goal: "real" }) }, "real"],
    [{ command: "ls", commands: [{ command: ["rm", "x"], arguments: ["--dry-run"] }] }, "rm x"],
    [{ action: "upload", upload: "u", path: "decoy", to: "in", files: [{ path: "a" }, { path: "b" }] }, "in/{a, b}"],
    [{ action: "ping", command: "rm" }, "ping"],
  ];
  for (const [request, summary] of cases) expect((await studio.submit("a", request)).summary).toBe(summary);
  await studio.submit("a", { ...rm, task_description: "Tidy up" });
  expect(await historyOf(studio, "?q=tidy")).toMatchObject([{ summary: "rm x", description: "Tidy up" }]);
});

test("padding shows as a cut, and the whole command outlasts the run", async () => {
  const studio = await startStudio();
  const agent = await fakeAgent(studio);
  const token = await studio.token("viewer");
  for (const [id, padding] of Object.entries({ wide: [" ".repeat(300_000)], many: Array(400).fill("a") })) {
    const { summary } = await studio.submit("a", { action: "execute", id, command: "x", args: [...padding, "real"] });
    expect(summary).toMatch(/^x .{297}…$/);
    await agent.poll();
    await agent.reply({ id, seq: 0, type: "done" });
    const { json } = await studio.api("GET", apiRoutes.action("a", id), { token });
    expect([json.state, json.full_summary.slice(-5), json.request]).toEqual(["done", " real", undefined]);
  }
});

test("transient hides only the chunks of an upload", async () => {
  const studio = await startStudio();
  await studio.enroll("a");
  const cases = [
    [{ action: "execute", command: "rm", upload: "u", chunks: [] }, true],
    [{ action: "write", files: [] }, true],
    [{ goal: "x" }, true],
    [{ action: "newer" }, true],
    [{ action: "Upload", upload: "u", chunks: [{ data: "" }] }, false],
    [{ action: "upload", upload: "u", discard: true }, false],
    [{ action: "upload", upload: "u", args: packed({ to: "x", files: [] }) }, true],
    [{ action: "read", path: "f", offset: 9 }, true],
  ];
  for (const [body, kept] of cases) {
    const { id } = (await studio.api("POST", `${apiRoutes.submit("a")}?transient=true`, { body })).json;
    expect(
      (await historyOf(studio)).some((it) => it.id === id),
      JSON.stringify(body),
    ).toBe(kept);
  }
});

test("a copy in either direction is one row of the history, without its bytes", async () => {
  const studio = await startStudio();
  const { root } = await studio.startAgent("a");
  writeFileSync(join(root, "big"), randomBytes(3_000_000));
  expect((await studio.user.koksmat(["cp", "a:big", "."])).exitCode).toBe(0);
  expect((await studio.user.koksmat(["cp", "big", "a:back"])).exitCode).toBe(0);
  const rows = (await historyOf(studio)).map(({ action, summary }) => `${action} ${summary}`).reverse();
  expect(rows).toEqual(["pull big", "push big to back"]);
  for (const row of await historyOf(studio)) expect(row.output_bytes).toBeLessThan(100);
});
