import { randomHex } from "../protocol/bytes.ts";

export function newId(): string {
  return randomHex(12);
}

export function isNewId(id: string): boolean {
  return /^[0-9a-f]{24}$/.test(id);
}
