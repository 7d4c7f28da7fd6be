import mailbox
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from broker import free_port
from headrace.cli.filter import direct
from headrace.cli.filter.arguments import parse_options
from headrace.client import Client, ServiceError
from headrace.errors import LogError
from headrace.producers.mail.identity import identify
from headrace.stream.log.opening import open_log
from headrace.stream.store.recovery import read_states
from headrace.stream.store.snapshots import read_index
from headrace.stream.topics import Shard
from tests import needs
from tests.producers.letters import ENVELOPE, letter, letters, store
from tests.support import HEADRACE, headrace, headrace_json, running, until

GUIDE = (needs.ROOT / "docs" / "spam-filter.md").read_text()
SPAM, HAM = letter("spam", -1), letter("ham", -1)
TOKEN = "a test's secret"
ENVIRONMENT = {"PATH": f"{Path(HEADRACE).parent}:{os.defpath}", "HEADRACE_TOKEN": TOKEN}


def from_guide(command):
    return shlex.split(re.search(rf"(?m)^headrace ({command} .*)", GUIDE)[1])


def sift(mail, *options, cwd=None, env=ENVIRONMENT):
    command = [HEADRACE, "filter", "mail", *map(str, options)]
    done = subprocess.run(command, input=mail, capture_output=True, cwd=cwd, env=env)
    assert b"Traceback" not in done.stderr
    return done


def at_once(calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: sift(*call), calls))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Trained as the guide says."""
    home = tmp_path_factory.mktemp("home")
    (home / "Mail").mkdir()
    store(home / "Mail" / "junk", letters("spam", 150))
    store(home / "Mail" / "inbox", letters("ham", 650), mailbox.Maildir)
    headrace(*from_guide("run"), cwd=home)
    headrace(*from_guide("init"), cwd=home)
    return home


@pytest.fixture(scope="module")
def service(home, tmp_path_factory):
    """A copy of that home with the service running in it, and a client."""
    served = shutil.copytree(home, tmp_path_factory.mktemp("served"), dirs_exist_ok=True)
    port = free_port()

    def ready():
        with suppress(ServiceError):
            return client.predict("mail", {})

    with (
        running("serve", "--port", port, cwd=served, env=ENVIRONMENT),
        Client(f"http://127.0.0.1:{port}", TOKEN) as client,
    ):
        until(ready)
        yield served, client


def test_training_again_learns_only_what_changed(home, tmp_path):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    misfiled, deleted, read, *_ = Path("Mail/inbox/new").iterdir()
    store("Mail/junk", [misfiled.read_bytes(), SPAM])
    misfiled.unlink()
    deleted.unlink()
    read.rename(f"Mail/inbox/cur/{read.name}:2,S")
    report = headrace_json(*from_guide("run"))
    assert (report["learned"], report["corrected"]) == (801, 1)


def test_verdicts_have_bogofilters_exit_codes(service):
    served, _ = service
    for mail, verdict, status in [(SPAM, b"spam", 0), (HAM, b"ham", 1)]:
        done = sift(mail, "--why", cwd=served)
        first, *reasons = done.stdout.splitlines()
        assert (done.returncode, first.split(b";")[0]) == (status, verdict) and reasons
    assert sift(HAM, "--exit-zero", cwd=served).returncode == 0
    assert sift(b"\0\xff Content-Type: =?", cwd=served).returncode in (0, 1, 2)


def test_a_mail_is_learned_once_corrected_and_forgotten(service):
    url, mail = ["--url", service[1].url], letter("spam", -2)
    delivered = ENVELOPE + sift(mail, "--keep", "--passthrough", *url).stdout
    steps = [(mail, "--learn=ham"), (delivered, "--learn=ham"), (delivered, "--learn=spam")]
    said = [sift(*step, *url).stdout for step in [*steps, (mail, "--forget")]]
    assert said[:3] == [b"learned\n", b"duplicate\n", b"corrected\n"]
    assert re.match(rb"forgotten: .*linear", said[3])


def test_ten_filters_share_a_service(service):
    served, client = service
    before = client.report("mail")["learned"]
    options = ["--learn", "ham", "--state", served / ".headrace"]
    done = at_once([(letter("ham", -10 - n // 2), *options) for n in range(10)])
    assert sorted(each.stdout for each in done) == [b"duplicate\n"] * 5 + [b"learned\n"] * 5
    assert client.report("mail")["learned"] == before + 5


def test_with_a_service_nothing_heavy_is_imported(service):
    program = "import sys; from headrace.cli.main import main; main(); print(*sys.modules)"
    command = [sys.executable, "-c", program, "filter", "mail"]
    printed = subprocess.check_output(command, input=SPAM, cwd=service[0], env=ENVIRONMENT)
    heavy = {"river", "pandas", "numpy", "cyclopts", "rich", "msgspec", "filelock"}
    assert printed.startswith(b"spam") and not heavy & set(printed.decode().split())


@pytest.mark.parametrize(
    "options", ["--url http://127.0.0.1:{closed}", "--url {url}", "--url x", "--typo", "--forget"]
)
def test_an_error_gives_3_and_the_mail_still_goes_out(options, service):
    options = options.format(closed=free_port(), url=service[1].url).split()
    done = sift(b"X-Headrace: ham\n" + SPAM, "--passthrough", "--exit-zero", *options, env={})
    assert (done.returncode, done.stdout) == (3, b"X-Headrace: error\n" + SPAM) and done.stderr


def test_a_reader_that_has_gone_gives_3(service):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        command = [HEADRACE, "filter", "mail", "--passthrough"]
        done = subprocess.run(command, input=SPAM, stdout=pipe, cwd=service[0], env=ENVIRONMENT)
    assert done.returncode == 3


def test_the_guides_recipe_sorts_mail_and_loses_none(service, tmp_path):
    recipe = re.search(r"(?s)```procmail\n(.*?)```", GUIDE)[1]

    def deliver(mail, token):
        given = ENVIRONMENT | {"HOME": service[0], "MAILDIR": tmp_path, "HEADRACE_TOKEN": token}
        given |= {"DEFAULT": tmp_path / "inbox", "ORGMAIL": tmp_path / "inbox"}
        lines = "".join(f'{name}="{value}"\n' for name, value in given.items())
        Path("rc").write_text(lines + recipe)
        subprocess.run([needs.program("procmail"), "-m", "./rc"], input=ENVELOPE + mail, check=True)

    deliver(b"X-Headrace: ham\n" + SPAM, TOKEN)
    deliver(b"X-Headrace: spam\n" + HAM, TOKEN)
    deliver(SPAM, "wrong")
    with closing(mailbox.mbox("junk")) as junk, closing(mailbox.mbox("inbox")) as inbox:
        [caught], [passed, unfiltered] = junk, inbox
    assert [value[:4] for value in caught.get_all("X-Headrace")] == ["spam"]
    assert passed["X-Headrace"].startswith("ham")
    assert identify(unfiltered.as_bytes()) == identify(SPAM)


def test_with_no_service_classifying_reads_the_state(home):
    # As a killed service leaves it.
    address = home / ".headrace" / "owners" / "mail.journal.0.address"
    address.write_text(f"http://127.0.0.1:{free_port()}")
    done = sift(SPAM, "--passthrough", "--why", cwd=home)
    header, mail = done.stdout.split(b"\n", 1)
    assert (done.returncode, mail) == (0, SPAM)
    assert re.match(rb"X-Headrace: spam; score=[\d.]+; why=\S+\(", header)
    with closing(open_log(None, home / ".headrace")) as log:
        assert read_states(log, "mail")[0].counts.events == 800


def test_with_no_service_ten_filters_make_one_stream_and_take_turns():
    done = at_once([(letter("ham", n // 2), "--learn", "ham") for n in range(10)])
    assert sorted(each.stdout for each in done) == [b"duplicate\n"] * 5 + [b"learned\n"] * 5
    assert sift(SPAM).returncode == 2


def test_with_no_service_snapshots_are_rare_and_the_tail_is_short(embedded, monkeypatch):
    def ask(mail, *options):
        parsed = parse_options(["mail", "--state", str(embedded), *options])
        return direct.ask_state(parsed, *identify(mail))

    monkeypatch.setattr(direct, "_MAILS_PER_SNAPSHOT", 3)
    assert ask(SPAM, "--learn=ham")["status"] == "learned"
    assert ask(SPAM, "--learn=spam")["status"] == "corrected"
    assert ask(HAM, "--keep", "--why")["verdict"] == "unsure"
    assert ask(SPAM, "--forget")["status"] == "forgotten"
    shelf = read_index(embedded, Shard("mail"))
    assert [snapshot.commit_point.batch for snapshot in shelf.intact.values()] == [0, 3]
    with embedded.borrow("", [Shard("mail").partition("journal")]), pytest.raises(LogError):
        ask(HAM, "--learn=ham")


def test_with_no_service_the_table_readers_are_not_imported():
    program = "import sys, headrace.cli.filter.direct; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert not {"pandas", "pyarrow", "cyclopts"} & set(printed.split())


def test_the_filter_is_listed_and_has_its_own_help():
    assert "filter" in headrace("--help").stdout
    assert "--passthrough" in headrace("filter", "--help").stdout
