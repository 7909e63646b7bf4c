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
    ('pass {.format = "torch"}', 'pass format="torch"', "pass --format torch"),
    (
        "use .safetensors, or put it in the state",
        "use .safetensors, or put it in the state",
        "use .safetensors, or leave out --metadata",
    ),
)

# The same for types that C++ has bound, which the command line never meets. {} is a type's name.
_BOUND_HINTS = (
    (
        "list its former name in describe<T>::was",
        "its C++ extension must list the former name; a record that is the whole state also loads "
        "without type=, and cls(**record) converts it",
    ),
    (
        "describe a rename with was(), or allow the loss with may_be_missing(), dropped, "
        "allow_missing_tensors or allow_unknown_tensors",
        "allow the loss with allow_missing_tensors=True or allow_unknown_tensors=True in "
        "statekit.load; only the C++ extension can give a field a former name",
    ),
    (
        "is it listed in describe<{}>::subtypes?",
        "does the C++ extension list it among the subtypes of {}?",
    ),
    (
        "give it fields in a describe of its own, and add it to statekit::describe<{}>::subtypes",
        "the C++ extension must list it among the subtypes of {}",
    ),
    (
        "list its former name in describe<{}>::enumerators",
        "the C++ extension must list its former name among the enumerators of {}",
    ),
    (
        "list it in statekit::describe<{}>::enumerators, or set flags = true there if members "
        "combine",
        "the C++ extension must list it among the enumerators of {}, or describe them as flags",
    ),
    ("specialise statekit::adapt for this one", "the C++ extension must adapt this one"),
    (
        "read it with get<{}>(), or convert a copy with as<T>()",
        "the C++ extension must read it as {}, or convert a copy",
    ),
    ("read it with get<{}>()", "the C++ extension must read it as {}"),
)


def in_python(message: str) -> str:
    for cpp, python, *_ in (*_HINTS, *_BOUND_HINTS):
        before, has_name, after = cpp.partition("{}")
        start, found, name = message.removesuffix(after).rpartition(before)
        if found and message.endswith(after) and bool(name) == bool(has_name):
            return start + python.replace("{}", name)
    return message


def on_command_line(message: str) -> str:
    """``message`` is in Python's words."""
    for _, python, command_line in _HINTS:
        message = message.replace(python, command_line)
    return message.replace("limits.max_", "--max-")
