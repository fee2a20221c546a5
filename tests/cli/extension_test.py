"""A submission's extension is the one that its files give now."""

import json

# Failing on import is the quickest way to show which code was loaded.
SUBMISSION = """
import ctypes
from torch.utils.cpp_extension import load
raise SystemExit(f"answer {ctypes.CDLL(load('k', sources=['k.cpp'], is_python_module=False)).answer()}.")
"""
SOURCE = '#include <number.h>\nextern "C" int answer() { return NUMBER + %d; }\n'


def test_the_sources_and_headers_at_hand_decide(fp4check):
    root = fp4check.folder
    for name, text in {
        "one/submission.py": SUBMISSION,
        "two/submission.py": SUBMISSION,
        "one/k.cpp": SOURCE % 1,
        "two/k.cpp": SOURCE % 2,
        "good/number.h": "#define NUMBER 10",
        "bad/number.h": "#define NUMBER 20",
        "early/other.h": "",
    }.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)

    def reason(folder, *flags):
        fp4check.folder = root / folder
        words = ["--device", "cpu", *flags, "--json", "-"]
        return json.loads(fp4check("check", "submission.py", *words).stdout)["kernels"][0]["reason"]

    assert "answer 11." in reason("one", "-I../good")
    assert "answer 12." in reason("two", "-I../good")
    assert "answer 22." in reason("two", "-I../bad")
    assert "answer 22." in reason("two", "--flag=-I../early", "--flag=-I../bad")
    (root / "early/number.h").write_text("#define NUMBER 30")
    assert "answer 32." in reason("two", "--flag=-I../early", "--flag=-I../bad")
    assert not list(root.glob("cache/builds/temporary-*"))
