import { expect, test } from "vitest";
import { summaryOf } from "../../src/protocol/summary.ts";

test.each([
  [{ to: "app", name: "src", sync: true }, "src to app (sync)"],
  [{ to: "app", name: "src", folder: true }, "app/src"],
  [{ to: "app", names: ["a", "b"] }, "app/{a, b}"],
  [{ to: "app", name: "" }, "app"],
])("a push names a path only where its request fixes it: %j", (fields, summary) => {
  expect(summaryOf({ action: "push", ...fields })).toBe(summary);
});
