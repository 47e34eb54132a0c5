"""The paper's data as a run: prepared once, and found again by the later notebooks."""

from dataclasses import asdict
from pathlib import Path

from dedal.bio.families import files_of
from dedal.data import manifests
from dedal.data.prepared import FORMAT, NOTEBOOK, SPLITS, Prepared, Settings
from dedal.data.preparing import TOO_LONG, write_corpus, write_domains
from dedal.errors import DedalError
from dedal.experiments.paper.profiles import Profile
from dedal.runtime.files import sha256, write_json
from dedal.training import runs


def prepare(settings: Settings, root: Path, usual: Settings | None = None) -> Prepared:
    """Does nothing if these settings and files have been prepared already. `usual` are the profile's own."""
    if not (families := _find(settings.families, "families")):
        raise DedalError("families must be a manifest's name, a file or a folder")
    sources = {
        "families": families,
        "proteins": _find(settings.proteins or _own_proteins(settings.families), "proteins"),
        "corpus": _find(settings.corpus, "proteins"),
    }
    checksums = {k: {f.name: sha256(f) for f in files_of(path)} for k, path in sources.items() if path}
    inputs = {"format": FORMAT, "settings": asdict(settings), "checksums": checksums}
    with runs.open_run(root, "data", inputs) as folder:
        if not (folder / "prepared.json").exists():
            dropped = write_domains(settings, families, sources["proteins"], folder)
            write_corpus(settings, sources["corpus"] or sources["proteins"], folder)
            write_json(folder / "prepared.json", inputs | {"dropped": dropped})
    data = Prepared(folder)
    data.assert_disjoint()
    long = data.about["dropped"].get(TOO_LONG)
    for split in SPLITS:
        sizes = data.index[data.index.split == split].groupby([settings.homology, "family"]).size()
        if sizes[sizes > 1].index.get_level_values(0).nunique() < 2:
            raise DedalError(
                f"{settings.families}: the split {split!r} has pairs from fewer than two unrelated families; "
                "give more or larger families, or raise validation_share and test_share"
                + (f", or longest, which {long:,} domains are past" if long else "")
                + ". To train on a few families of your own, use 13_fine_tuning"
            )
    runs.publish(root, NOTEBOOK, [folder], runs.label_of(changes(settings, usual or settings)))
    return data


def changes(settings: Settings, usual: Settings) -> list[str]:
    return runs.differences(asdict(settings), asdict(usual))


def chosen(root: Path, folder: Path | None = None) -> Prepared:
    return Prepared(folder or runs.chosen(root, NOTEBOOK, "data_folder")[0])


def caption(data: Prepared, profile: Profile) -> str:
    """The profile's own would describe other data."""
    changed = ", ".join(changes(data.settings, profile.data))
    return f"The {profile.name} profile's sizes, on data with {changed}" if changed else profile.caption


def _own_proteins(source: str) -> str | None:
    return source if source in manifests.names() and "proteins" in manifests.manifest(source).files else None


def _find(source: str | None, role: str) -> Path | None:
    if source and source in manifests.names():
        return manifests.locate(source, role)
    return manifests.given(source) if source else None
