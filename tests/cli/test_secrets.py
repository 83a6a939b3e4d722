"""Secrets are masked in every form of report, and what only sounds like one is not. All here are made up."""

import html
import json
import re
import shlex
import subprocess

import pytest
from entries import exception, finding, frame, unchecked

SECRET = "s3cr3t-v4lue"
HEX = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
CRASH = "RuntimeError: CUDA error: an illegal memory access was encountered"
# In two parts, so that no scanner takes this file for a leak.
SHAPES = [
    "hf" + "_" + "QwErTyUiOp" * 3 + "asdf",
    "sk" + "-proj-" + "Ab1" * 12,
    "ghp" + "_" + "a1B2" * 9,
    "github" + "_pat_" + "11AB_c" * 8,
    "AKIA" + "ABCDEFGH12345678",
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "wandb" + "_v1_" + "Zy9" * 12,
    "xoxb" + "-1234567890-abcdefghij",
]

# `@@` stands for the secret, and `##` for one that looks like a git hash.
COMMANDS = [
    "WANDB_API_KEY=@@ PGPASSWORD=@@ MY_SERVICE_KEY=@@ AWS_SECRET_ACCESS_KEY=@@",
    "MY_PASS=@@ git clone https://@@@git.invalid/a.git",
    "--hf_token @@ --token @@ --api-key=@@ -password @@ --authToken @@ --key ##",
    "+logger.wandb.token=@@ db.password=@@ --pass @@ --export=ALL,HF_TOKEN=@@,SEED=2",
    "sh -c 'HF_TOKEN=@@ python train.py --password \"@@\"; echo --token @@|cat'",
    "python -c \"login('@@'); f(token='@@')\"",
    '--config \'{"api_key": "@@", "lr": 1}\'',
    "--db postgres://admin:@@@db.invalid/x admin:@@@db.invalid https://##@git.invalid/x",
    "'https://s3.invalid/a.tar?X-Amz-Expires=60&X-Amz-Signature=##&part=1' 'https://b.invalid/?sv=1&sig=@@'",
    "curl -H 'Authorization: Bearer @@' -H X-Api-Key:@@ -u me:@@",
    "wandb login ##",
]
TEXTS = [
    "ConnectionError: cannot reach redis://:@@@cache.invalid:6379/0",
    "HTTPError: 403 for url: https://a.invalid/v1?key=@@&alt=json",
    "CalledProcessError: Command '['tool', '--token', '@@']' returned 1",
    "ValueError: bad headers {'Authorization': 'Basic @@', 'Accept': '*/*'}",
    "ValueError: bad Config(lr=0.1, api_key='@@', password=@@)",
    "OSError: Server=db;Uid=me;Password=@@;Port=1",
    "AuthenticationError: Incorrect API key provided: $$",
    "OSError: cannot reach mysql://root:@@",
]
SOURCES = [
    'API_KEY = "@@"',
    "password: str = '@@'",
    'os.environ["HF_TOKEN"] = "@@"',
    'os.environ.setdefault("WANDB_API_KEY", "@@")',
    'model = load("gpt2", token="@@", revision=rev)',
    'headers = {"Authorization": "Bearer @@"}',
    'config = {"client_secret": "@@", "lr": 0.1}',
    'login("@@", add_to_git_credential=True)',
    'wandb.login(key="@@")',
    'server.login("me", "@@")',
    'get(url, auth=("me", "@@"))',
    'parser.add_argument("--token", type=str, default="@@")',
    'os.system("tool --password @@")',
    "train()  # password: @@",
    'const char api_key[] = "@@";',
    'SECRET = (\n    "@@"\n)',
    'pem = """-----BEGIN RSA PRIVATE' + ' KEY-----\n##\n-----END RSA PRIVATE KEY-----"""',
]
INNOCENT_COMMAND = (
    "TOKENIZERS_PARALLELISM=false LABEL_KEY=label --max_tokens 512 --tokenizer gpt2 pad_token_id=0 "
    "--eos_token '</s>' --pad_token pad --label_key label --key state_dict --use_auth_token --lr 1 "
    "--use_auth_token True --token_file /run/secrets/hf --credentials ~/gcp.json --password-file pw "
    f"--revision {HEX} --cache_key {HEX} data.key=image --url http://localhost:8080/a@b git@host.invalid:a/b "
    f"image:1.0@sha256:{HEX} sh -c 'tool --token \"$HF_TOKEN\" --api_key=${{KEY}}' --passes 3 --author me"
)
INNOCENT_TEXTS = [
    "keys[1] is 4500297451",
    "token[3] is 50257, but the valid rows are 0 to 50256",
    "KeyError: 'token'",
    "SyntaxError: unexpected token: foo",
    "ValueError: --password is required",
    "ValueError: pass token=<your_token> or set pad_token=eos_token",
    'Missing key(s) in state_dict: "encoder.layer.0.attention.self.key.weight"',
    "OSError: /run/secret: No such file or directory",
    "kernel _ZN2at6native18sort_by_key_kernelILi128ELi4EfEEvPT1_ at hf_hub_download",
    "tests/test_auth.py::TestPassword::test_token[gpt2-512]",
    f"commit {HEX} in /data/sk-learn-runs-2024/a.npy of https://hub.invalid/m?revision={HEX}",
]
INNOCENT_SOURCES = [
    'tok = load(eos_token="</s>", pad_token="[PAD]", pad_token_id=0, unk_token="unknown_word")',
    "rows.sort(key=lambda row: row.token)",
    "token = torch.multinomial(probabilities, 1)",
    "key = self.key(x); secret = bits; password = args.password",
    'login(token=hf_token); login(os.environ["HF_TOKEN"])',
    'api_key = os.getenv("API_KEY", "")',
    'if token == "the": x = batch[key:end@w]',
    'get(key="model.layers.10.self_attn.q_proj.weight", columns=["password", "name"])',
    'headers = {"Authorization": f"Bearer {token}"}',
    'body = {"access_token": token}; print("token:", token, "password=" + word)',
    'DTYPE_KEY = "dtype"; fill_token = "_<MID>"',
    "def attend(query: Tensor, key: Tensor, token: int = 0, api_key: str = None):",
]


def filled(text, secret=SECRET, key=HEX, shape=SHAPES[1]):
    return text.replace("@@", secret).replace("##", key).replace("$$", shape)


def redacted(text):
    return filled(text, *["REDACTED"] * 3)


@pytest.fixture
def reports(cuwhy_run, recorder, tmp_path):
    """reports(entries, words...) -> the Run, whose `pages` are the text, the Markdown and the HTML's text."""

    def run(entries, *words, env=None):
        # From a file, since the command line is searched for secrets too.
        *program, processes = recorder(entries, status=1)
        (tmp_path / "processes").write_text(processes)
        command = ["sh", "-c", f'{shlex.join(program)} "$(cat processes)"', *words]
        result = cuwhy_run(
            *command, options=["--report", "r.md", "--report", "r.html"], cwd=tmp_path, env=env
        )
        page = html.unescape(re.sub("<[^>]*>", "", (tmp_path / "r.html").read_text()))
        result.pages = [result.stderr, (tmp_path / "r.md").read_text(), page]
        result.everything = "\n".join([*result.pages, json.dumps(result.report)])
        return result

    return run


@pytest.mark.parametrize("line", [*COMMANDS, INNOCENT_COMMAND])
def test_in_the_command_line(reports, line):
    # Each value differs, so that none is masked only for being known.
    numbers = iter(range(99))
    distinct = re.sub("@@|##", lambda mark: f"{next(numbers)}x{mark[0]}", line)
    run = reports([], *shlex.split(filled(distinct)))
    expected = shlex.split(redacted(line))
    assert run.report["program"]["command"][3:] == expected
    for page in run.pages[1:]:
        assert shlex.split(re.search(r"\$ (sh -c .*)", page)[1])[3:] == expected


def test_a_word_is_masked_whole_whatever_it_holds(reports):
    run = reports([], "--password", "a b;c'd(", "DB_PASSWORD=e f&g", "--secret", "123456")
    assert run.report["program"]["command"][3:] == shlex.split(
        redacted("--password @@ DB_PASSWORD=@@ --secret @@")
    )


@pytest.mark.parametrize("text", [*TEXTS, *INNOCENT_TEXTS])
def test_in_an_exception(reports, text):
    run = reports([exception(filled(text))])
    assert run.report["failure"]["message"] == redacted(text)
    assert all(redacted(text) in page for page in run.pages)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_well_known_shape_needs_no_name_in_any_field(reports, shape):
    cause = {"id": "kernel-bug", "message": shape, "evidence": [{"files": [f"https://a.invalid/{shape}"]}]}
    fields = {"test": f"test_hub[{shape}]", "notes": [shape], "help": [shape], "causes": [cause]}
    entries = [finding(message=shape, stack=[frame("a.py", function=shape)], **fields)]
    run = reports([*entries, unchecked(shape, True), unchecked(f"a {shape}", False)], shape)
    assert shape[-12:] not in run.everything
    assert all("test_hub[REDACTED]" in page for page in run.pages)


@pytest.mark.parametrize("source", [*SOURCES, *INNOCENT_SOURCES])
def test_in_a_line_of_source_and_beside_it(reports, tmp_path, source):
    (tmp_path / "a.py").write_text(filled(source) + "\nlaunch()\n")
    (tmp_path / "b.py").write_text(filled(source) + "\n")
    lines = redacted(source).splitlines()
    own = 2 if len(lines) > 1 else 1
    run = reports(
        [finding(stack=[frame("a.py", len(lines) + 1)]), finding("hang", stack=[frame("b.py", own)])]
    )
    assert SECRET not in run.everything and HEX not in run.everything
    assert all(lines[own - 1] in page for page in run.pages)
    assert run.pages[2].count(lines[own - 1]) == 2


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("part", ["é = f", f'f(token="{SECRET}")', "g(ids)", SECRET[3:6]])
def test_the_underline_keeps_to_its_expression(reports, tmp_path, encoding, part):
    line = f'é = f(token="{SECRET}") + g(ids) + h(password="x")'
    (tmp_path / "a.py").write_text(line, encoding=encoding)
    column = line.encode().index(part.encode()) + 1
    run = reports([finding(stack=[frame("a.py", column=column, end_column=column + len(part.encode()))])])
    shown, underline = re.search(r"1 \| (.*)\n  \| ( *\^+)", run.stderr).groups()
    assert shown == 'é = f(token="REDACTED") + g(ids) + h(password="REDACTED")'
    expected = "REDACTED" if part in SECRET else part.replace(SECRET, "REDACTED")
    assert shown[underline.index("^") : len(underline)] == expected


@pytest.mark.parametrize(
    ("words", "env", "is_known"),
    [
        (["--password", HEX], {}, True),
        ([], {"WANDB_API_KEY": HEX}, True),
        ([], {"INDEX_URL": f"https://me:{HEX}@pypi.invalid"}, True),
        (["--revision", HEX], {"GIT_COMMIT": HEX}, False),
    ],
)
def test_a_known_secret_is_masked_where_nothing_marks_it(reports, tmp_path, words, env, is_known):
    (tmp_path / "a.py").write_text(f'connect("{HEX}")\n')
    run = reports([exception(f"refused {HEX}, and cut {HEX[:20]}", stack=[frame("a.py")])], *words, env=env)
    assert (HEX[:20] not in run.everything) == is_known
    assert all(f'connect("{"REDACTED" if is_known else HEX}")' in page for page in run.pages)


def test_a_password_that_is_one_of_our_names_leaves_the_json_valid(reports):
    run = reports([finding("misaligned")], "--password", "findings", env={"DB_PASSWORD": "misaligned"})
    assert (run.verdict, run.first["code"]) == ("findings", "misaligned")


def test_a_complaint_is_masked(cuwhy):
    result = cuwhy("data", f"https://me:{SECRET}@a.invalid/masks")
    assert "https://me:REDACTED@a.invalid/masks" in result.stderr


@pytest.mark.parametrize("option", ["--hf_token", "--tokenizer"])
def test_triage_masks_the_log_and_says_what_to_fill_in(cuwhy, read_report, tmp_path, option):
    # The quote is cut between the second secret and its name.
    lead = f"password={HEX * 3} " + "." * 100
    (tmp_path / "log").write_text(f"$ python train.py {option} {SECRET}\n{lead} as {SECRET} {CRASH}\n")
    text = cuwhy("triage", "log", "--report", "r.json").stderr
    report, is_secret = read_report(tmp_path / "r.json"), option == "--hf_token"
    assert report["next_command"][-2:] == [option, "REDACTED" if is_secret else SECRET]
    assert (SECRET not in text + json.dumps(report)) == ("fill in each REDACTED" in text) == is_secret
    assert HEX[-12:] not in text + json.dumps(report)


def test_a_masked_command_means_the_same_to_a_shell(reports, tmp_path):
    script = "echo --token '{0}' password={0} \"api_key='{0}'\" && echo --secret {0}>&1"
    run = reports([], "sh", "-c", script.format(SECRET))
    pasted = re.search(r"\$ sh -c .* (sh -c .*)", run.pages[2])[1]
    output = subprocess.check_output(pasted, shell=True, cwd=tmp_path, text=True)
    assert output == "--token REDACTED password=REDACTED api_key='REDACTED'\n--secret REDACTED\n"
