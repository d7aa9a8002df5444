"""The workbench's server, asked as its page asks. tests/pages drives the page itself."""

import base64
import io
import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from itertools import pairwise
from urllib.parse import urlsplit

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.test import encode_multipart

import neurosil
from neurosil.files.patterns import read_patterns, squarest
from neurosil.files.source import InMemory
from neurosil.flows.workbench.memories import Drawing
from neurosil.report import figures

from support import DIGITS, ngspice_only


@pytest.fixture(scope="module")
def url():
    with neurosil.workbench(browser=False) as running:
        yield running.url


def ask(url, path="", body=None, **headers):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    content = json.dumps(body) if isinstance(body, dict) else body
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", parts.path + path, content, named)
    with connection.getresponse() as response:
        text = response.read().decode()
    connection.close()
    return response.status, json.loads(text) if text.startswith("{") else text


def upload(url, files):
    boundary, body = encode_multipart(MultiDict(("files", FileStorage(io.BytesIO(b), n)) for n, b in files.items()))
    return ask(url, "open", body, Content_Type=f"multipart/form-data; boundary={boundary}")[1]


def bits(row):
    return "".join("01"[int(value > 0)] for value in row)


def drawing(rows, shape):
    patterns = [{"name": f"p{k}", "bits": bits(row)} for k, row in enumerate(rows)]
    return {"rows": shape[0], "columns": shape[1], "patterns": patterns}


def recalled(url, patterns, probe, side="float", circuit="rc", **settings):
    model = ask(url, "store", {"drawing": drawing(patterns, squarest(len(probe))), **settings})[1]["model"]
    return ask(url, "recall", {"side": side, "model": model, "probe": bits(probe), "circuit": circuit})[1]


def test_only_its_own_page_with_its_token_is_answered(url):
    place, asked = urlsplit(url), drawing(DIGITS, (7, 7))
    assert place.hostname == "127.0.0.1"
    assert ask(url, "text", asked, Origin=f"http://{place.netloc}")[0] == 200
    assert ask(url, Host=f"localhost:{place.port}")[0] == 200
    refused = [
        ask(url, Host=f"other.invalid:{place.port}"),
        *(ask(url, "text", asked, Origin=origin) for origin in ("http://other.invalid", "null", "http://127.0.0.1:1")),
        *(ask(f"http://{place.netloc}{path}") for path in ("/", "/%C3%A9/", place.path[:-2] + "/")),
    ]
    assert [status for status, _ in refused] == [403] * 7
    assert place.path[1:-2] not in str(refused)


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("store", b"[" * 5000, "Invalid JSON"),
        ("store", {"drawing": drawing(DIGITS, (7, 6))}, "should have 7x6 pixels"),
        ("store", {"drawing": drawing([[1, -1]] * 65, (1, 2))}, "takes 64 patterns"),
        ("store", {"drawing": drawing(DIGITS, (7, 7)), "rule": "guess"}, "projection"),
        ("store", {"drawing": drawing(np.eye(256)[:9], (16, 16)), "rule": "lp"}, "may be 50,000"),
        ("recall", {"side": "float", "model": "AAAA", "probe": "01"}, "The model is not a neurosil model"),
        ("text", {"rows": 2, "columns": 2, "patterns": [{"name": "#", "bits": "0110"}]}, "cannot keep these names"),
    ],
)
def test_bad_input_is_explained(url, path, body, message):
    status, answer = ask(url, path, body)
    assert status == 422
    assert message in answer["error"]


def test_a_large_request_is_refused_before_it_is_read(url):
    assert ask(url, "store", b"", Content_Length=str(5 << 20)) == (413, {"error": "The limit is 4 MB, in 64 files."})


def test_images_arrays_and_tables_load_and_other_models_do_not(url, tmp_path):
    pictures = {"../b.png": io.BytesIO(), "a.png": io.BytesIO()}
    for file, digit in zip(pictures.values(), DIGITS, strict=False):
        Image.fromarray(digit.reshape(7, 7) < 0).save(file, "png")
    found = upload(url, {name: file.getvalue() for name, file in pictures.items()})["drawing"]
    assert found["patterns"] == [{"name": "a", "bits": bits(DIGITS[1])}, {"name": "b", "bits": bits(DIGITS[0])}]
    np.savez(array := io.BytesIO(), DIGITS)
    assert upload(url, {"digits.npz": array.getvalue()})["drawing"]["patterns"][9]["bits"] == bits(DIGITS[9])
    assert upload(url, {"t.csv": b"name;a;b\nup;1;0\ndown;0;1"})["drawing"]["patterns"][1]["name"] == "down"

    neurosil.train(DIGITS, tmp_path / "m.npz", network="hamming")
    assert upload(url, {"m.npz": (tmp_path / "m.npz").read_bytes()})["error"].startswith("m.npz holds a hamming")
    assert "several images" in upload(url, {"a.txt": b"#.", "b.txt": b".#"})["error"]
    assert "Cannot take the file" in upload(url, {"..": b"#."})["error"]


@settings(max_examples=60)
@given(st.data(), st.integers(2, 5), st.integers(3, 6), st.lists(st.text("Xxo01*-,. é<", max_size=3), max_size=3))
def test_saved_patterns_read_back_as_drawn(data, rows, columns, names):
    pixels = st.text("01", min_size=rows * columns, max_size=rows * columns)
    patterns = [{"name": name, "bits": data.draw(pixels)} for name in ["a", *names]]
    read = read_patterns(InMemory(Drawing(rows=rows, columns=columns, patterns=patterns).text(), "saved"))
    assert (read.shape, [*map(bits, read.bits)]) == ((rows, columns), [each["bits"] for each in patterns])


def test_a_repeated_pattern_is_stored_once_under_its_first_name(url, tmp_path):
    stored = ask(url, "store", {"drawing": drawing(DIGITS[[0, 0, 1]], (7, 7))})[1]
    (tmp_path / "m.npz").write_bytes(base64.b64decode(stored["model"]))
    assert neurosil.Model.load(tmp_path / "m.npz").interface.labels == ("p0", "p2")
    assert "Left out 1 repeat" in stored["notes"][0]


@pytest.mark.book("C-hfnet")
@pytest.mark.parametrize(("rule", "mode"), [("hebb", "asynchronous"), ("delta", "continuous")])
def test_the_energy_falls_on_the_way_to_the_pattern(url, monkeypatch, rule, mode):
    plotted = []
    monkeypatch.setattr(figures, "energy", lambda times, energies, *_: plotted.extend(energies))
    patterns = np.random.default_rng(0).choice([-1, 1], (2, 32))
    found = recalled(url, patterns, patterns[1] * np.repeat([-1, 1], [4, 28]), rule=rule, mode=mode)
    assert (found["verdict"], found["bits"]) == ("Recalled p1", bits(patterns[1]))
    assert all(later <= earlier + 1e-9 for earlier, later in pairwise(plotted))
    assert [plotted[0], plotted[-1]] == pytest.approx(found["energy"])
    assert plotted[-1] < plotted[0]


def test_a_false_memory_and_a_cycle_are_named(url):
    assert recalled(url, DIGITS, -DIGITS[3])["verdict"].endswith("the negative of p3")
    assert recalled(url, [[1, -1]], [1, 1], rule="hebb")["verdict"].endswith("never came to rest")


@ngspice_only
@pytest.mark.parametrize("circuit", ["sc", "ota"])
def test_the_other_circuits_recall(url, circuit):
    found = recalled(url, [[1, 1, -1, -1]], [1, 1, -1, 1], "analog", circuit)
    assert (found["verdict"], found["disagrees"]) == ("Recalled p0", False)


def test_the_command_serves_a_file_until_it_is_stopped(tmp_path):
    (file := tmp_path / "p.txt").write_text("it's </script>\n##..\n..##\n##..\n..##\n")
    argv = [sys.executable, "-m", "neurosil", "workbench", file, "--no-browser", "--json"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            url = json.loads(child.stdout.readline())["url"]
            page = ask(url)[1]
            with pytest.raises(neurosil.InputError, match="Cannot listen on port"):
                neurosil.workbench(port=urlsplit(url).port, browser=False)
        finally:
            child.send_signal(signal.SIGTERM)
        assert child.stderr.read() == b""
    assert "1100001111000011" in page
    assert "it's </script>" not in page
