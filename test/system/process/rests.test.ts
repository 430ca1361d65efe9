import { expect, onTestFinished, test, vi } from "vitest";
import { giveWayTo, newRests } from "../../../src/system/process/rests.ts";

test("a flood rests only while someone types or an action arrives, and a trickle never does", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const restsIn = (chunks: number, bytes: number) => {
    const rest = newRests();
    return Array.from({ length: chunks }, () => rest(bytes)).filter(Boolean).length;
  };
  expect(restsIn(16, 65_536)).toBe(0);
  giveWayTo("key");
  giveWayTo("action");
  vi.advanceTimersByTime(100);
  expect([restsIn(16, 65_536), restsIn(1000, 80)]).toEqual([8, 0]);
  vi.advanceTimersByTime(400);
  expect(restsIn(16, 65_536)).toBe(0);
  giveWayTo("action");
  expect(restsIn(16, 65_536)).toBe(8);
  vi.advanceTimersByTime(25);
  expect(restsIn(16, 65_536)).toBe(0);
});
