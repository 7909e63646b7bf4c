"""The remedies that C++ gives, in the words of Python and of the command line."""

# Each row is the end of a message of C++, and then what each of the other two says in its place.
_HINTS = (
    (
        "raise limits.max_bytes",
        "raise limits.max_bytes, as with limits=statekit.Limits(max_bytes=...)",
        "raise --max-bytes",
    ),
    (
        "raise limits.max_depth",
        "raise limits.max_depth, as with limits=statekit.Limits(max_depth=...)",
        "raise --max-depth",
    ),
    (
        "use a thread with a larger stack",
        "use a thread with a larger stack, which threading.stack_size() sets",
        "give it a larger stack with ulimit -s",
    ),
    (
        "statekit::formats::load reads other checkpoint formats",
        "statekit.load reads other checkpoint formats, and takes bytes as io.BytesIO(data)",
        "is the file misnamed?",
    ),
    ('pass {.format = "torch"}', 'pass format="torch"', "convert to a .pt file and rename that"),
    (
        "use .safetensors, or put it in the state",
        "use .safetensors, or put it in the state",
        "use .safetensors, or leave out --metadata",
    ),
)


def in_python(message: str) -> str:
    for cpp, python, _ in _HINTS:
        if message.endswith(cpp):
            return message.removesuffix(cpp) + python
    return message


def on_command_line(message: str) -> str:
    """``message`` is in Python's words."""
    for _, python, command_line in _HINTS:
        message = message.replace(python, command_line)
    return message.replace("limits.max_", "--max-")
