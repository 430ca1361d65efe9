import { extname } from "node:path";

const EXTENSIONS = {
  script: "js mjs cjs jsx ts mts cts tsx vue svelte",
  python: "py pyi",
  jvm: "java kt kts scala groovy gradle",
  go: "go",
  rust: "rs",
  c: "c h cc cpp cxx hh hpp m",
  csharp: "cs",
  php: "php",
  shell: "sh bash zsh",
  ruby: "rb",
  other: "swift dart ex exs pl",
};

export type Language = keyof typeof EXTENSIONS | "text";

const BY_EXTENSION = new Map(
  Object.entries(EXTENSIONS).flatMap(([language, list]) =>
    list.split(" ").map((it) => [`.${it}`, language as Language]),
  ),
);

export function languageOf(path: string): Language {
  return BY_EXTENSION.get(extname(path).toLowerCase()) ?? "text";
}

export function isCode(path: string): boolean {
  return languageOf(path) !== "text";
}

export function indentOf(line: string): string {
  return line.slice(0, line.length - line.trimStart().length);
}
