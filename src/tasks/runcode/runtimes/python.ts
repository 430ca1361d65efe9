import { pythonExamples } from "./examples.ts";
import { ASSIGN_RESULT, type Runtime } from "./runtime.ts";

const WRAPPER = `
import sys
# A json.py in the working folder must not stand in for these.
first_folder = sys.path.pop(0)
import ast, importlib.machinery, inspect, json, linecache, math, os, traceback, types

def keep_last(body):
    last = body[-1] if body else None
    if isinstance(last, ast.Expr):
        body[-1] = ast.copy_location(ast.Assign([ast.Name("__result__", ast.Store())], last.value), last)
    elif isinstance(last, ast.Try):
        for branch in [last.orelse or last.body] + [handler.body for handler in last.handlers]:
            keep_last(branch)
    elif isinstance(last, (ast.If, ast.With, ast.AsyncWith)):
        keep_last(last.body)
        keep_last(getattr(last, "orelse", []))

def plain(value):
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset, range, type({}.keys()), type({}.values()), type({}.items()))):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else str(value)

def run(namespace):
    with open(os.path.join(os.path.dirname(__file__), "script.py"), encoding="utf-8") as file:
        source = file.read()
    with open(os.environ["KOKSMAT_SYMBOLS"], encoding="utf-8") as file:
        namespace.update(json.load(file))
    # Under a common name, the script would take one of the user's files for itself.
    namespace["__file__"] = path = os.path.join(folder, "koksmat-script.py")
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    try:
        tree = ast.parse(source, path)
        keep_last(tree.body)
        pending = eval(compile(ast.fix_missing_locations(tree), path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
        if inspect.iscoroutine(pending):
            import asyncio
            asyncio.run(pending)
    except SystemExit as ending:
        if ending.code not in (None, 0):
            raise
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)

def write_result(namespace):
    value = namespace.get("__result__")
    if value is None and not has_symbol_result:
        value = namespace.get("result")
    try:
        text = json.dumps(plain(value))
    except RecursionError:
        text = json.dumps(repr(value))
    with open(result_file, "w", encoding="utf-8") as file:
        file.write(text)

folder = os.environ.setdefault("KOKSMAT_FOLDER", os.getcwd())
script = types.ModuleType(__name__)
if __name__ == "__main__":
    result_file, pid = os.environ["KOKSMAT_RESULT"], os.getpid()
    with open(os.environ["KOKSMAT_SYMBOLS"], encoding="utf-8") as file:
        has_symbol_result = "result" in json.load(file)
    # A process that multiprocessing starts afresh finds the script by this name.
    script.__spec__ = importlib.machinery.ModuleSpec("koksmat_wrapper", None)
    wrapper, sys.modules["__main__"] = sys.modules["__main__"], script
    sys.argv = ["koksmat-script.py"]
    sys.path[:] = [folder, *sys.path, first_folder]
    run(vars(script))
    if os.getpid() == pid:
        write_result(vars(script))
else:
    sys.path.insert(0, first_folder)
    run(vars(script))
    globals().update(vars(script))
`;

export const python: Runtime = {
  name: "Python",
  aliases: ["python3", "py"],
  programs: process.platform === "win32" ? ["python", "python3"] : ["python3", "python"],
  extension: ".py",
  guidance: "Use the standard library.",
  returning: ASSIGN_RESULT,
  examples: pythonExamples,
  symbolsAs: "variables",
  versionArgs: ["--version"],
  wrapper: { extension: ".py", source: WRAPPER },
  args: ({ wrapper }) => ["-u", "-B", "-X", "utf8", wrapper],
};
