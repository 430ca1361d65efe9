import { MAX_SKETCH_BYTES } from "../../../protocol/actions/copy.ts";

/* A Bloom filter of a source's paths. It has all of them, and takes about one other path in a hundred for one. */

const BITS_PER_PATH = 10;
const PROBES = 5;
const MIN_BYTES = 48;

function hashOf(path: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < path.length; at++) hash = Math.imul(hash ^ path.charCodeAt(at), 0x01000193);
  return hash;
}

function bitOf(hash: number, probe: number, bytes: Uint8Array): number {
  let mixed = hash + Math.imul(probe, 0x9e3779b9);
  mixed = Math.imul(mixed ^ (mixed >>> 16), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return ((mixed ^ (mixed >>> 16)) >>> 0) % (bytes.length * 8);
}

export class Sketch {
  private readonly hashes: number[] = [];

  add(path: string): void {
    this.hashes.push(hashOf(path));
  }

  toBase64(): string {
    const wanted = MIN_BYTES + Math.ceil((this.hashes.length * BITS_PER_PATH) / 8);
    const bytes = Buffer.alloc(Math.min(wanted, MAX_SKETCH_BYTES));
    for (const hash of this.hashes) {
      for (let probe = 0; probe < PROBES; probe++) {
        const bit = bitOf(hash, probe, bytes);
        bytes[bit >> 3] = (bytes[bit >> 3] as number) | (1 << (bit & 7));
      }
    }
    return bytes.toString("base64");
  }
}

/** Gives the test for whether the source may have a path. */
export function readSketch(base64 = ""): (path: string) => boolean {
  const bytes = Buffer.from(base64, "base64");
  return (path) => {
    const hash = hashOf(path);
    for (let probe = 0; probe < PROBES; probe++) {
      const bit = bitOf(hash, probe, bytes);
      if (!((bytes[bit >> 3] ?? 0) & (1 << (bit & 7)))) return false;
    }
    return true;
  };
}
