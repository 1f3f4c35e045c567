def record_event(name):
    def append_line(context):
        with open("events.txt", "a") as file:
            file.write(f"{name} {context['ti'].task_id} {context.get('exception')}\n")

    return append_line
