"""Without the extras, a command either works or says which extra it needs."""

import subprocess
import sys

import pytest

from forebay_trainer.host.archive import Archive

ABSENT = "amqtt jinja2 matplotlib onnx pandas plotly polars rich starlette torch tqdm uvicorn"
# A module that is None in sys.modules cannot be imported.
BASE = f"import sys; sys.modules.update(dict.fromkeys({ABSENT.split()})); import forebay.__main__"
HOST = '[host]\nstate_dir = "."\nkey_file = "key"\n[mqtt]\nurl = "mqtt://127.0.0.1:1"\n'


@pytest.mark.parametrize(
    "line, says",
    [
        ("convert host.toml", "pip install '.[train]'"),
        ("archive host.toml s1", "pip install '.[train]'"),
        ("host host.toml", "pip install '.[train]'"),
        ("control-room --broker mqtt://127.0.0.1:1", "pip install '.[control]'"),
        ("jobs host.toml", "No jobs yet"),
        ("schemas out", "forecast.schema.json"),
    ],
)
def test_a_command_works_or_names_its_extra(tmp_path, line, says):
    (tmp_path / "host.toml").write_text(HOST)
    Archive(tmp_path).close()
    command = [sys.executable, "-c", BASE, *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert says in result.stdout + result.stderr and "Traceback" not in result.stderr
