import fc from "fast-check";
import { expect, test } from "vitest";
import { eitherOf, matchSessions, poolOf, scopeOf, selectSessions } from "../../src/protocol/selector.ts";

const session = (name: string, labels?: object): any => ({
  session: name,
  state: "online",
  labels,
});
const fleet = [
  session("web-1", { env: "prod", zone: "eu-1" }),
  session("web-2", { env: "test", zone: "eu-2" }),
  session("db.1", { env: "prod", zone: "us-1" }),
  session("classic"),
  session("a=b,c"),
];
const names = (selector: string, among = fleet) => selectSessions(selector, among).map((it) => it.session);

test.each([
  ["web-1", ["web-1"]],
  ["db.1, web-1,web-1,", ["web-1", "db.1"]],
  ["web-*", ["web-1", "web-2"]],
  ["*?1", ["web-1", "db.1"]],
  ["env=prod", ["web-1", "db.1"]],
  ["env=prod,zone=eu-*", ["web-1"]],
  ["web-*,env=prod", ["web-1"]],
  ["a=b,c", ["a=b,c"]],
  ["web-*,!web-2", ["web-1"]],
  ["!web-*,!a*,!nothing-*", ["db.1", "classic"]],
  ["web-*,classic,env!=prod", ["web-2", "classic"]],
  ["env=prod,!zone=us-*", ["web-1"]],
])("%s selects %j", (selector, expected) => expect(names(selector)).toEqual(expected));

test.each([
  "",
  ",",
  "web",
  "web.1",
  "web-1,wbe-2",
  "web-*,!wbe-2",
  "web-1,!web-1",
  "env=none",
  "constructor=*",
  "classic,env=prod",
])("%j is refused, with the names that exist", (selector) =>
  expect(() => names(selector)).toThrow(/No machine of this studio matches .*: use one of web-1, /),
);

test("selectors that are joined reach what either does, and one that is absent stands for all", () => {
  const reaches = scopeOf(eitherOf(["web-*,!web-live", "env=test"])!);
  expect([reaches("web-1"), reaches("db", { env: "test" }), reaches("web-live"), reaches("db")]).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(eitherOf(["web-*", undefined])).toBeUndefined();
});

test("a mistyped label does not let through what it was meant to spare", () =>
  expect(() => names("web-*,evn!=prod")).toThrow('No machine has the label "evn"'));

test("an empty studio asks for an agent", () => expect(() => names("a", [])).toThrow("start an agent"));

test("globs agree with regular expressions", () => {
  const text = (alphabet: string) => fc.string({ unit: fc.constantFrom(...alphabet), minLength: 1, maxLength: 8 });
  const agrees = fc.property(text("ab*?"), text("ab"), (glob, name) => {
    const select = () => names(glob, [session(name)]);
    if (new RegExp(`^${glob.replaceAll("*", ".*").replaceAll("?", ".")}$`).test(name)) expect(select()).toEqual([name]);
    else expect(select).toThrow("No machine");
  });
  fc.assert(agrees, { seed: 1, numRuns: 2000 });
});

test("many stars do not backtrack", () => {
  expect(() => names(`${"a*".repeat(60)}b`, [session("a".repeat(200))])).toThrow("No machine");
});

const states = ["online", "offline", "paused", "revoked"].map((state): any => ({
  session: state,
  state,
  paused: state === "paused",
}));

test("only its full name picks a paused or a revoked machine, and no pool holds one", () => {
  expect(names("*", states)).toEqual(["online", "offline"]);
  expect(names("on*,paused,revoked", states)).toEqual(["online", "paused", "revoked"]);
  expect(selectSessions("*,paused", states, { online: true })).toEqual([states[0], states[2]]);
  expect(poolOf("online,paused,revoked,unknown", states)).toEqual([states[0]]);
  expect(matchSessions("*", states)).toEqual(states);
  expect(() => names("pau*,rev*", states)).toThrow("is paused or revoked");
});

test("a scope needs a fixed value for each label that it names", () => {
  const reaches = scopeOf("web-*,env!=prod");
  expect(reaches("web-1", { env: "test" })).toBe(true);
  expect([reaches("web-1", { env: "prod" }), reaches("web-1"), reaches("db", { env: "test" })]).not.toContain(true);
  expect(scopeOf(",")("web-1")).toBe(false);
});
