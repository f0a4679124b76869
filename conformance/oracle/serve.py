"""Call the functions of this folder's scripts from one long-lived process.

Each line of standard input is {"function": "module.name", "arguments": [...]}, and is answered by
a line {"result": ...} or {"error": "..."}. A parameter annotated as Path receives one.
Needs Python 3.6 or later.
"""

import importlib
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any, List


def call(name: str, arguments: List[Any]) -> Any:
    module, _, attribute = name.rpartition(".")
    function = getattr(importlib.import_module(module), attribute)
    parameters = inspect.signature(function).parameters.values()
    return function(*(Path(a) if p.annotation is Path else a for p, a in zip(parameters, arguments)))


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print to standard output
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = json.dumps({"result": call(request["function"], request["arguments"] or [])})
        except Exception as error:
            answer = json.dumps({"error": "%s: %s" % (type(error).__name__, error)})
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
