import gzip
import io
import tarfile
import tracemalloc

import pytest

from dedal import DedalError
from dedal.data.proteins import accession, read_proteins


def archive(name, content):
    buffer, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("README"))
        tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def release(count):
    entry = '<entry id="UniRef50_P{}"><name>x</name><representativeMember><dbReference id="y"/>'
    entry += "<sequence length='200'>\n" + "MKTWY" * 20 + "\n" + "LLPHH" * 20 + "\n</sequence>"
    entry += "</representativeMember><member><dbReference id='z'/></member></entry>\n"
    xml = f'<UniRef50 xmlns="http://uniprot.org/uniref">{"".join(map(entry.format, range(count)))}</UniRef50>'
    return gzip.compress(archive("uniref50.tar", archive("uniref50.xml.gz", gzip.compress(xml.encode()))))


def fasta(count):
    return gzip.compress(
        "".join(f">sp|P{k}|X_Y z\n{'MKTWY' * 20}\n{'LLPHH' * 20}\n" for k in range(count)).encode()
    )


@pytest.mark.parametrize(("name", "make"), [("uniref2018_03.tar.gz", release), ("uniprot.gz", fasta)])
def test_memory_does_not_grow_with_the_file(tmp_path, name, make):
    peaks = []
    for count in 2000, 10_000:
        (tmp_path / name).write_bytes(make(count))
        tracemalloc.start()
        right = sum(
            r == (f"P{k}", "MKTWY" * 20 + "LLPHH" * 20) for k, r in enumerate(read_proteins(tmp_path / name))
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert right == count
    assert peaks[1] < peaks[0] + 500_000  # the extra sequences alone are 1.6 MB


def test_a_cut_archive_is_named(tmp_path):
    (tmp_path / "cut.tar.gz").write_bytes(release(500)[:400])
    with pytest.raises(DedalError, match=r"cut\.tar\.gz: cannot be read"):
        list(read_proteins(tmp_path / "cut.tar.gz"))


@pytest.mark.parametrize("header", ["tr|A0A1|N_HUMAN a b", "UniRef50_A0A1 n=3", "A0A1.2 N_HUMAN", "A0A1"])
def test_accessions(header):
    assert accession(header) == "A0A1"
