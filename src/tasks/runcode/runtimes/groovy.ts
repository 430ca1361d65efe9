import type { Runtime } from "./runtime.ts";

const WRAPPER = `
import groovy.json.JsonOutput
import groovy.json.JsonSlurperClassic

def plain(value) {
  if (value instanceof Double || value instanceof Float) return Double.isFinite(value as double) ? value : value.toString()
  if (value == null || value instanceof Number || value instanceof Boolean) return value
  if (value instanceof Map) return value.collectEntries { key, item -> [(String.valueOf(key)): plain(item)] }
  if (value instanceof Collection || value.getClass().isArray()) return value.collect { plain(it) }
  return value.toString()
}

def symbols = new JsonSlurperClassic().parseText(new File(System.getenv("KOKSMAT_SYMBOLS")).getText("UTF-8"))
def value
try {
  value = new GroovyShell(new Binding(symbols)).run(new File(args[0]).getText("UTF-8"), "script.groovy", new String[0])
} catch (Throwable error) {
  System.err.println(error)
  error.stackTrace.findAll { it.fileName == "script.groovy" && it.lineNumber > 0 }.take(20).each {
    System.err.println("  at " + it)
  }
  System.exit(1)
}
def json
try {
  json = JsonOutput.toJson([plain(value)])[1..-2]
} catch (StackOverflowError circular) {
  json = JsonOutput.toJson(value.getClass().name)
}
new File(System.getenv("KOKSMAT_RESULT")).setText(json, "UTF-8")
`;

/** Most scripts are short: the quick compiler and the simple collector start soonest. */
const JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dfile.encoding=UTF-8 -Dstdout.encoding=UTF-8";

export const groovy: Runtime = {
  name: "Groovy",
  aliases: [],
  programs: ["groovy"],
  extension: ".groovy",
  returning: "The last expression is the result: end with a map, a list or a plain value.",
  symbolsAs: "variables",
  reservedSymbols: /^(args|binding|out)$/,
  versionArgs: ["--version"],
  wrapper: { extension: ".groovy", source: WRAPPER },
  needsJava: true,
  args: ({ wrapper, script, temp }) => [`-Djava.io.tmpdir=${temp}`, `-Duser.home=${temp}`, wrapper, script],
  env: { JAVA_OPTS: JVM_OPTIONS },
};
