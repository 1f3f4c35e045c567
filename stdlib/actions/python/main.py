# Runs one try. PARTS holds this file, encode.py, report.py, context.py, logs.py, the request's syntax and the request.
# For a task with ctx, state.py and the saved state precede the request.
# Every line here is compiled at each start, and importing json alone would
# cost as much as the interpreter does, so a small request is read as a Python literal.
import os
import sys

if sys.version_info < (3, 8):
    sys.exit("dagc needs Python 3.8 or later, but the interpreter is " + sys.version.split()[0])


class Ended(BaseException):
    """Carries the reply of ctx.skip or ctx.fail past `except Exception`."""


def decode(syntax: bytes, text: str) -> dict:
    if syntax == b"literal":
        return eval(text, {"null": None, "true": True, "false": False})
    return __import__("json").loads(text)


def define(request, names):
    # Grafting the parsed body into a function keeps its lines and its strings as they are.
    file, only_ast = request["file"], 1024
    module = compile("def task(%s): pass" % ",".join(names), file, "exec", only_ast)
    body = compile("\n" * (request["line"] - 1) + request["body"], file, "exec", only_ast).body
    module.body[0].body = body or module.body[0].body
    scope = {"__name__": "__main__"}
    exec(compile(module, file, "exec"), scope)
    return scope["task"]


def call(request):
    args = request["args"]
    if request["context"] or any(packed["times"] for packed in args.values()):
        args = part(3, "arguments")(request)
    else:
        args = {name: packed["json"] for name, packed in args.items()}
    if request["callable"]:
        return part(3, "call_named")(request, args)
    return define(request, args)(*args.values())


def answer(result, want):
    if result is None or not want:
        return "="
    if type(result) in (int, bool):
        return "=" + str(result).lower()
    return part(1, "reply")(result, want)


def part(number, name):
    if name not in globals():
        exec(compile(PARTS[number], "<dagc>", "exec"), globals())
    return globals()[name]


def main():
    if sys.path[0] == "":
        del sys.path[0]  # A file in the working directory must not shadow json.
    request, reply_to, pid = decode(PARTS[5], PARTS.pop().decode()), os.environ.pop("DAGC_OUTPUT"), os.getpid()
    sys.path.insert(0, request["dir"])
    part(4, "enable_info_logging")()
    try:
        result = call(request)
        if type(result).__name__ == "coroutine":
            result = __import__("asyncio").run(result)
        if type(result).__name__ == "generator":
            result = list(result)
        reply = answer(result, request["output"])
    except Ended as ended:
        reply = ended.args[0]
    except SystemExit as exiting:
        if exiting.code:
            raise
        reply = "="
    except BaseException as error:
        reply = "E" + part(2, "format_exception_types")(error) + "\n" + part(2, "report")(error, request)
    if os.getpid() == pid:  # A forked child has no say.
        with open(reply_to, "wb") as file:
            file.write(reply.encode("utf-8", "backslashreplace") + b"\n")
    sys.exit(reply[0] != "=")


main()
