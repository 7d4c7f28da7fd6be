import pytest

from headrace.errors import ConfigError
from headrace.stream.config import load_config
from headrace.stream.runtime.task import prepare

STREAM = '[streams.sms]\ntarget = "label"\n'


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "headrace.toml"
    path.write_text(text, encoding=encoding)
    return load_config(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'kafak = "x:1"\n{STREAM}', "unknown key 'kafak'; did you mean 'kafka'"),
        (f"{STREAM}windw = 5", "streams.sms: unknown key 'windw'; did you mean 'window'"),
        (f"{STREAM}window = 0", "streams.sms.window: Expected `int` >= 1"),
        (f'{STREAM}columns = {{ body = "txt" }}', "columns.body: .* did you mean 'text'"),
        (f'{STREAM}task = "regresion"', "streams.sms.task: .* did you mean 'regression'"),
        (f'{STREAM}models = ["gausian-nb"]', "did you mean 'gaussian-nb'"),
        (f"{STREAM}parameters.multinomial-nb.alpah = 1", "'alpah'; did you mean 'alpha'"),
        (f'{STREAM}models = ["gaussian-nb"]\ntask = "regression"', "cannot do regression"),
        (f'{STREAM}topics = ["no spaces"]', "streams.sms.topics"),
        (f'kafka = "x:1"\nstate = "y"\n{STREAM}', "not both"),
        ('[streams."a.b"]\ntarget = "y"', "as in 'a_b'"),
        ("[streams.sms]", "`target`"),
        ('[streams.sms]\ntarget = ""', "streams.sms.target"),
        ("", "no streams"),
        ("[streams", "line 1|end of document"),
    ],
)
def test_a_mistake_is_named(tmp_path, embedded, text, message):
    with pytest.raises(ConfigError, match=message):
        for name, settings in load(tmp_path, text).streams.items():
            prepare(embedded, name, settings)


def test_a_file_saved_by_notepad_with_dotted_paths_is_read(tmp_path):
    text = f'{STREAM}columns = {{ user.age = "number", "a.b" = "text" }}\n'.replace("\n", "\r\n")
    config = load(tmp_path, text, encoding="utf-8-sig")
    assert config.streams["sms"].columns == {"user.age": "number", "a.b": "text"}
    assert config.state == str(tmp_path / ".headrace")
