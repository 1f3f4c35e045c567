return {"braces": f"{{{n}}}"}
