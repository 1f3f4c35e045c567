# Prints the traceback of a task's exception, and sums it up in one line.
import linecache
import traceback


def report(error, request):
    if request["body"]:
        # The file may have changed, or be elsewhere, and its lines are indented unlike the body's.
        lines = ["\n"] * (request["line"] - 1) + [line + "\n" for line in request["body"].split("\n")]
        linecache.cache[request["file"]] = (0, None, lines, request["file"])
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == "<dagc>":
        frames = frames.tb_next
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(frames)]
    message = str(error)
    if isinstance(error, SyntaxError) and not frames:
        places, message = [(error.filename, error.lineno)], error.msg
        error.text = linecache.getline(error.filename or "", error.lineno or 0) or error.text
    traceback.print_exception(type(error), error, frames)

    own = [place for place in places if place[0] == request["file"] or place[0].startswith(request["dir"] + "/")]
    summary = type(error).__name__ + (message and ": " + message)
    if own:
        summary += " (%s:%s)" % (own[-1][0].replace(request["dir"] + "/", "", 1), own[-1][1])
    return summary


def format_exception_types(error: BaseException) -> str:
    """Returns the names of error's class and its bases, separated by spaces."""
    return " ".join(
        cls.__name__ if cls.__module__ in ("builtins", "__main__") else "%s.%s" % (cls.__module__, cls.__name__)
        for cls in type(error).__mro__
        if cls is not object
    )
