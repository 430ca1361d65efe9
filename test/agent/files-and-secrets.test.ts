import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MASK } from "../../src/protocol/mask.ts";
import { agentOn, sh, WIRES } from "../support/agent.ts";
import { treeOf } from "../support/tree.ts";

const SECRET = "s3cr3t-Value_42";

test.each(WIRES)("%s: a secret reaches neither the studio, the log nor the state folder", async (wire) => {
  const rig = await agentOn(wire, { env: { DEPLOY_TOKEN: SECRET } });
  const halves = 'printf %s "$DEPLOY_TOKEN" | head -c 7; sleep 0.2; echo "$DEPLOY_TOKEN" | tail -c +8';
  const script = `${halves}; printf %s "$DEPLOY_TOKEN" | base64; echo "$OWN_PASSWORD"`;
  const text = await rig.studio.run(sh(script, { env: { OWN_PASSWORD: "for-this-action" } }));
  expect([String(text.output), text.redacted, text.redacted_binary]).toEqual([`${MASK}\n`.repeat(3), 3, undefined]);

  const archive = await rig.studio.run(sh('echo "$DEPLOY_TOKEN" > notes; tar cf - notes'));
  expect(archive).toMatchObject({ redacted: 1, redacted_binary: true });
  expect(rig.stderr + JSON.stringify(treeOf(rig.stateDir))).not.toContain(SECRET);
});

test.each(WIRES)(
  "%s: the write button's payload is written, refused the second time, and read back unmasked",
  async (wire) => {
    const { studio, root } = await agentOn(wire, { env: { DEPLOY_TOKEN: SECRET } });
    const files = { files: [{ directory: "d", file_name: "a", data: SECRET }], force: false, root_folder: "" };
    const args = [JSON.stringify({ files, channel: "c", timeout: 600 })];
    const write = { session_id: "auto", action: "write", command: "", args };

    const first = await studio.run(write);
    expect([first.type, JSON.parse(first.body)]).toEqual(["done", [{ file_name: "a", status: "written", error: "" }]]);
    const second = await studio.run(write);
    expect([second.code, JSON.parse(second.body)[0].status]).toEqual(["exists", "existing"]);
    expect([readdirSync(join(root, "d")), readFileSync(join(root, "d/a"), "utf8")]).toEqual([["a"], SECRET]);
    expect(await studio.run({ action: "read", path: "d/a" })).toMatchObject({ body: SECRET, result: { size: 15 } });
  },
);

test.each(WIRES)(
  "%s: a file that one reply cannot hold is output_too_large, with its start and its size",
  async (wire) => {
    const { studio } = await agentOn(wire);
    const size = { classic: 2_000_000, extended: 9_000_000 }[wire];
    await studio.run(sh(`head -c ${size} /dev/urandom > large`));
    const reply = await studio.run({ action: "read", path: "large" });
    expect(reply).toMatchObject({ code: "output_too_large", result: { size } });
    expect(reply.body_base64.length).toBeGreaterThan(100_000);
  },
);
