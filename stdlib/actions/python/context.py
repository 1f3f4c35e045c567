# What only some tasks are given: ctx, times and durations, and a call by name.


class Context:
    def __init__(self, values):
        self._values = values
        self._process_id = os.getpid()

    @property
    def state(self) -> object:
        if "_state" not in vars(self):
            scope = {"__name__": "dagc"}
            exec(compile(PARTS[6], "<dagc>", "exec"), scope)
            vars(self).setdefault("_state", scope["State"](PARTS[7].decode(), self._process_id))
        return self._state

    @state.setter
    def state(self, entries: dict) -> None:
        self.state.replace(entries)

    def __getattr__(self, name):
        values = vars(self).get("_values", ())
        if name not in values:
            raise AttributeError("ctx has no %r; it has %s" % (name, ", ".join(values)))
        return unpack(values[name])

    def skip(self, why="ctx.skip()"):
        raise Ended("S%s" % (why,))

    def fail(self, why="ctx.fail()"):
        raise Ended("F%s" % (why,))


def unpack(packed):
    for moment in packed.pop("times", ()):
        from datetime import datetime, timedelta, timezone

        value = timedelta(microseconds=moment["micros"])
        if moment["offset"] is not None:
            offset = timedelta(seconds=moment["offset"])
            value = datetime(1970, 1, 1, tzinfo=timezone(offset)) + (value + offset)
        holder = packed
        for step in moment["path"][:-1]:
            holder = holder[step]
        holder[moment["path"][-1]] = value
    return packed["json"]


def arguments(request):
    args = {name: unpack(packed) for name, packed in request["args"].items()}
    if request["context"] and not request["callable"]:
        args["ctx"] = Context(request["context"])
    return args


def call_named(request, args):
    module, _, path = request["callable"].partition(":")
    function = __import__(module, fromlist=["_"])
    for name in path.split("."):
        function = getattr(function, name)
    inner = function
    while hasattr(inner, "__wrapped__"):
        inner = inner.__wrapped__
    code = getattr(inner, "__code__", None)
    if code and "ctx" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        args.setdefault("ctx", Context(request["context"]))
    if not "".join(args).isascii():
        from unicodedata import normalize

        # Python reads the names in its source in this form.
        args = {normalize("NFKC", name): value for name, value in args.items()}
    return function(**args)
