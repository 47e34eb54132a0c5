import gzip
import http.server
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

DEDAL = str(Path(sys.executable).with_name("dedal"))
GLOBINS = "examples/hemoglobin.fasta", "examples/leghemoglobin.fasta"


def dedal(*arguments, stdin=b"", **environment):
    done = subprocess.run(
        [DEDAL, "align", *map(str, arguments)], input=stdin, capture_output=True, env=os.environ | environment
    )
    said = re.sub(r"\r.*\n", "", done.stderr.decode())  # a busy machine shows a progress bar
    return done.returncode, done.stdout.decode(), said


def assert_fails(result, *fragments):
    code, out, err = result
    assert code != 0 and out == "" and len(err.splitlines()) == 1, err
    assert all(fragment in err for fragment in fragments), err


@contextmanager
def serving(handler, cache):
    """The environment in which ESM-2 comes from this handler."""
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"HF_HUB_CACHE": str(cache), "HF_ENDPOINT": address, "DEDAL_ESM": ""}
        server.shutdown()


def test_the_command_prints_what_the_function_returns(base):
    from dedal import read_fasta

    code, out, _ = dedal(*GLOBINS)
    assert code == 0 and str(base.align(*(read_fasta(path)[0] for path in GLOBINS))) in out


def test_all_pairs_and_paired_from_compressed_standard_input():
    fasta = gzip.compress(b">a\nWWCWWHW\n>a\nPPPP\n")
    for flags, cigars in ([], ["7M", "", "", "4M"]), (["--paired"], ["7M", "4M"]):
        _, out, _ = dedal("-", "-", "--model", "BLOSUM62", "--format", "tsv", *flags, stdin=fasta)
        assert [row.split("\t")[6] for row in out.splitlines()] == ["cigar", *cigars]


def test_bad_input_is_one_line(tmp_path):
    (tmp_path / "long.fa").write_text(">titin\n" + "MK" * 18_000)
    assert_fails(
        dedal(GLOBINS[0], "-", stdin=b">ok\nMKT\n>gene\nACGTACGTTTGA"), "standard input", "record 2", "DNA"
    )
    assert_fails(dedal(tmp_path / "absent.fa", GLOBINS[0]), "absent.fa", "No such file")
    assert_fails(dedal(GLOBINS[0], "-", "--paired", stdin=b">a\nMK\n>b\nMK"), GLOBINS[0], "not 1 and 2")
    assert_fails(dedal(tmp_path / "long.fa", tmp_path / "long.fa"), "long.fa", "'titin'", "past the limit")


def test_a_failed_download_says_how_to_give_a_folder(tmp_path):
    class Missing(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

    with serving(Missing, tmp_path) as hub:
        assert_fails(dedal(*GLOBINS, **hub), "could not download facebook/esm2_t12_35M_UR50D", "--esm")
    (tmp_path / "model.safetensors").write_text("cut short")
    assert_fails(dedal(*GLOBINS, "--esm", tmp_path), "model.safetensors", "damaged")


def test_a_corrupt_download_is_refused_and_then_fetched_again(tmp_path):
    from huggingface_hub import hf_hub_download

    weights = Path(hf_hub_download("facebook/esm2_t6_8M_UR50D", "model.safetensors")).read_bytes()
    served = [weights[:-8] + b"damaged!", weights]

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            for header in ("Content-Length", len(weights)), ("ETag", "b" * 64), ("X-Repo-Commit", "a" * 40):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            if self.path.endswith("model.safetensors"):
                self.do_HEAD()
                self.wfile.write(served.pop(0))
            else:
                self.send_error(404)

    with serving(Hub, tmp_path) as hub:
        assert_fails(dedal(*GLOBINS, "--model", "small", **hub), "could not download", "wrong checksum")
        code, out, _ = dedal(*GLOBINS, "--model", "small", **hub)
    assert code == 0 and "homology probability" in out and not served


def test_two_runs_at_once_share_an_empty_cache(tmp_path):
    def run(_):
        return dedal(
            *GLOBINS, "--model", "small", JAX_COMPILATION_CACHE_DIR=str(tmp_path), DEDAL_PRECISION="float32"
        )

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, range(2))
    assert first == second == run(2) and "homology probability" in first[1] and any(tmp_path.iterdir())


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "many.fa").write_text(">a\nMKTWY\n" * 300)
    command = [DEDAL, "align", tmp_path / "many.fa", tmp_path / "many.fa", "--model", "BLOSUM62"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"a (5 aa)")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_is_quiet_and_leaves_whole_rows(tmp_path):
    (many := tmp_path / "many.fa").write_text(">a\nMKTWY\n" * 1000)
    # Under a shell's & the signal would be inherited as ignored.
    script = "from signal import *; from dedal import cli; signal(SIGINT, default_int_handler); cli.main()"
    options = "--model", "BLOSUM62", "--format", "tsv", "--no-progress"
    command = [sys.executable, "-c", script, "align", many, many, *options]
    with subprocess.Popen(command, 0, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        header, first = process.stdout.readline(), process.stdout.readline()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert process.returncode == 130 and err.strip() == b""
    assert header != first and set(out.splitlines(keepends=True)) <= {first}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [DEDAL, "align", *GLOBINS, "--model", "BLOSUM62"], stdout=full, stderr=subprocess.PIPE
        )
    assert_fails((done.returncode, "", done.stderr.decode()), "standard output", "No space left")


def test_it_needs_no_network_and_nowhere_to_write(base):
    nowhere = "/dev/null/nowhere"
    code, out, err = dedal(
        *GLOBINS, DEDAL_CACHE=nowhere, JAX_COMPILATION_CACHE_DIR=nowhere, HF_HUB_OFFLINE="1"
    )
    assert (code, err) == (0, "") and base.id in out


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_two_proteins_of_5000_residues_fit_in_2_gb(tmp_path, proteins):
    from dedal.data import pfam

    long = "".join(pfam.proteins("sample").values())[:5000]
    (tmp_path / "a.fa").write_text(f">a\n{long}")
    (tmp_path / "b.fa").write_text(f">b\n{proteins[0][:100]}{long[100:]}")
    script = "import dedal.cli\ntry: dedal.cli.main()\nfinally: print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", script, "align", tmp_path / "a.fa", tmp_path / "b.fa", "--format", "tsv"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    _, _, qstart, qend, tstart, tend, *_ = out.splitlines()[1].split("\t")
    assert int(qstart) <= 101 and int(tstart) <= 101 and qend == tend == "5000"
    assert int(out.split("VmHWM:")[1].split()[0]) * 1024 < 2e9


def test_the_plain_install_imports_nothing_of_the_workbook():
    script = "import sys, dedal.cli, dedal.search.index, dedal.formats, dedal.metric; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    )
    assert "dedal.dp" in loaded
    assert not loaded & {"dedal.data", "dedal.training", "gensim", "optax", "matplotlib", "pyhmmer", "triton"}


def test_all_gives_a_row_for_each_copy():
    files = "tests/cases/polyubiquitin.fasta", "tests/cases/ubiquitin_like.fasta"
    _, out, _ = dedal(*files, "--all", "--format", "tsv")
    assert out.count("ub_x9\td1wm3a_") == 9 and out.count("ub_x1\td1wm3a_") == 1


def test_several_queries_get_an_a3m_file_each(tmp_path):
    search = [DEDAL, "search", "tests/cases/one_dna_record.fasta", "tests/released/index_1", "--skip-invalid"]
    refused = subprocess.run([*search, "--format", "a3m"], capture_output=True, text=True)
    assert refused.returncode and "--a3m-folder" in refused.stderr and not refused.stdout
    subprocess.run([*search, "--a3m-folder", tmp_path], check=True, capture_output=True)
    assert [path.read_text().split()[0] for path in sorted(tmp_path.iterdir())] == [">9aaa_A", ">9aab_A"]
