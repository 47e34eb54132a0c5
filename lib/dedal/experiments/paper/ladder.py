"""From the paper's recipe to the laptop's, one change at a time."""

from dataclasses import replace

from dedal.experiments.paper.profiles import PROFILES, Profile
from dedal.experiments.paper.variants import Variant

SHIPPED = "The shipped small (contaminated)"


def rungs(profile: Profile) -> dict[str, Profile]:
    """Each keeps the changes before it. All but the first see the same pairs, and as many."""
    top, laptop = profile, PROFILES["laptop"]
    if not profile.from_scratch:
        sizes = replace(profile.multitask, steps=profile.ablation_steps, decay="linear", muon=True)
        top = replace(profile, variant=laptop.variant, multitask=sizes)
    adam = replace(top.multitask, muon=False, weight_decay=0.0, decay="inverse_sqrt")
    one, best_path = replace(top, multitask=adam, replicates=1), replace(top.variant, best_path=True)
    return {
        "The paper's recipe, from scratch": profile.as_in_the_paper(),
        "+ ESM-2 8M as its encoder, frozen": replace(one, variant=Variant("esm2_8M", frozen=True)),
        "+ the CRF loss at τ = 1": replace(one, variant=replace(best_path, trunk=False)),
        "+ a convolutional head": replace(one, variant=best_path),
        "+ Muon in place of Adam": replace(one, variant=best_path, multitask=top.multitask),
        "+ decoding for expected accuracy": top,
    }
