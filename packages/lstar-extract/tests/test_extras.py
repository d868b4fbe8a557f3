import subprocess
import sys

import pytest

import lstar_extract
from lstar_extract import ExtractionError


def test_extracting_from_a_function_imports_no_heavy_library():
    script = (
        "import sys, lstar_extract._cli\n"
        "from lstar_extract import *\n"
        "render_report(extract(lambda ws: [len(w) % 2 for w in ws], 'a', max_queries=200))\n"
        "assert not {'torch', 'transformers', 'sklearn'} & sys.modules.keys()\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "options", "missing", "extra"),
    [
        ("HuggingFaceClassifier", {}, "transformers", "hf"),
        ("HuggingFaceClassifier", {}, "torch", "hf"),
        ("CausalLanguageModel", {}, "transformers", "hf"),
        ("TorchModule", {}, "torch", "torch"),
        ("RecurrentModule", dict.fromkeys(["start", "step", "output"]), "torch", "torch"),
    ],
)
def test_a_missing_extra_is_named_with_its_command(name, options, missing, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(ExtractionError, match=rf"{missing}\).*pip install .*extract\[{extra}\]"):
        getattr(lstar_extract, name)("model", "ab", **options)
